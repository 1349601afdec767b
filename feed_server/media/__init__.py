"""Uploads, their renditions, and the URLs under which a post shows them."""
