"""The state machine's rules for muted words, languages and the choice about replies."""

from hypothesis import strategies as st
from hypothesis.stateful import rule

from tests.promises.rules import FeedRules, accounts, picked, picks


class PreferenceRules(FeedRules):
    @rule(viewer=accounts, pick=picks, as_tag=st.booleans())
    def mute_or_unmute_a_word(self, viewer, pick, as_tag):
        """A word or tag of some post. Most words are in one post only, but a few are in many."""
        viewer, post = self.accounts[viewer], picked(self.community.posts.values(), pick)
        word = "#" * as_tag + picked([*post.text.strip("#!").split(), *post.given_tags], pick // 2)
        self.community.muted_words ^= {(viewer, word)}
        is_muted = (viewer, word) in self.community.muted_words
        (self.client.mute_word if is_muted else self.client.unmute_word)(viewer, word.upper())
        listed = {(viewer, muted.word.lower()) for muted in self.client.list_muted_words(viewer, page_size=2)}
        assert listed == {pair for pair in self.community.muted_words if pair[0] == viewer}
        self.changed()

    @rule(viewer=accounts, languages=st.sampled_from([(), ("en",), ("de", "fr")]))
    def save_languages(self, viewer, languages):
        self.client.set_languages(self.accounts[viewer], languages)
        self.community.languages[self.accounts[viewer]] = languages
        self.changed()

    @rule(viewer=accounts)
    def hide_or_show_replies_to_the_unfollowed(self, viewer):
        viewer = self.accounts[viewer]
        self.community.hiding_replies ^= {viewer}
        self.client.set_reply_filter(viewer, viewer in self.community.hiding_replies)
        self.changed()
