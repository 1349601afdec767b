"""The calls of `MediaService`."""

from collections.abc import Iterable
from typing import Any

from homefeed.binding import Call, CallPlan, Listing
from homefeed.v1 import media_pb2 as pb
from homefeed.v1.media_pb2_grpc import MediaServiceStub


class MediaCalls:
    _media: MediaServiceStub

    @Call
    def create_upload(
        self, account_id: str, content_type: str, size_bytes: int
    ) -> CallPlan[Any, pb.CreateUploadResponse, pb.CreateUploadResponse]:
        """A new upload, and the `upload_url` to PUT its file to."""
        request = pb.CreateUploadRequest(account_id=account_id, content_type=content_type, size_bytes=size_bytes)
        return CallPlan(self._media.CreateUpload, request, lambda response: response)

    @Call
    def finish_upload(self, account_id: str, upload_id: str) -> CallPlan[Any, pb.FinishUploadResponse, pb.Upload]:
        """Has the file checked, and an image's renditions made. Raises `InvalidArgument` if it is refused.

        A large image takes seconds, so this waits a minute longer than the client's timeout.
        """
        request = pb.FinishUploadRequest(account_id=account_id, upload_id=upload_id)
        return CallPlan(self._media.FinishUpload, request, lambda response: response.upload, extra_seconds=60)

    @Call
    def get_upload(self, account_id: str, upload_id: str) -> CallPlan[Any, pb.GetUploadResponse, pb.Upload]:
        """How far an upload is."""
        request = pb.GetUploadRequest(account_id=account_id, upload_id=upload_id)
        return CallPlan(self._media.GetUpload, request, lambda response: response.upload)

    @Listing
    def list_waiting_videos(
        self, *, page_size: int = 0, cursor: str = ""
    ) -> CallPlan[Any, pb.ListWaitingVideosResponse, Iterable[pb.WaitingVideo]]:
        """For a transcoder: the videos that wait for it, oldest first."""
        request = pb.ListWaitingVideosRequest(limit=page_size, cursor=cursor)
        return CallPlan(self._media.ListWaitingVideos, request, lambda page: page.videos)

    @Call
    def create_video_file(
        self, upload_id: str, content_type: str, size_bytes: int
    ) -> CallPlan[Any, pb.CreateVideoFileResponse, pb.CreateVideoFileResponse]:
        """For a transcoder: a `file` for one rendition, and the `upload_url` to PUT it to."""
        request = pb.CreateVideoFileRequest(upload_id=upload_id, content_type=content_type, size_bytes=size_bytes)
        return CallPlan(self._media.CreateVideoFile, request, lambda response: response)

    @Call
    def finish_video(
        self, upload_id: str, renditions: Iterable[pb.VideoRendition] = (), *, failure: str = ""
    ) -> CallPlan[Any, pb.FinishVideoResponse, pb.Upload]:
        """For a transcoder: makes a video ready, or says why it never will be."""
        request = pb.FinishVideoRequest(upload_id=upload_id, renditions=renditions, failure=failure)
        return CallPlan(self._media.FinishVideo, request, lambda response: response.upload)
