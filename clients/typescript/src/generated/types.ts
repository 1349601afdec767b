// Generated from protos/ by `make stubs`. Do not edit.

/** A 64-bit integer in decimal digits, since a number would round it. As an ID, "0" means none. */
export type Int64 = string;

/** JSON has no numbers for the last three, which `Number` converts. */
export type Float = number | "NaN" | "Infinity" | "-Infinity";

/** What an account is. Following a group is being its member. */
export type AccountKind =
  | "ACCOUNT_KIND_UNSPECIFIED" // No change, in an update.
  | "ACCOUNT_KIND_PERSON" // The default.
  | "ACCOUNT_KIND_PAGE" // Others can post in it, if the backend lets them.
  | "ACCOUNT_KIND_GROUP" // Its members can post in it.
;

/** What a viewer did. Replies and reposts are posts: see `PostService.CreatePost`. */
export type Action =
  | "ACTION_UNSPECIFIED" // Use `custom_action`.
  | "ACTION_IMPRESSION" // The post was on screen.
  | "ACTION_CLICK" // The viewer opened it.
  | "ACTION_DWELL" // The viewer stayed on it for `dwell_ms`.
  | "ACTION_LIKE" // The viewer likes it. A second like changes nothing.
  | "ACTION_UNLIKE" // The viewer takes a like back.
  | "ACTION_HIDE" // The viewer wants it out of their feed.
  | "ACTION_UNHIDE" // The viewer takes a hide back.
;

/** What a report advises. */
export type Advice =
  | "ADVICE_UNSPECIFIED" // Nothing is left to do.
  | "ADVICE_WAIT" // Let it run.
  | "ADVICE_SHIP" // Call `ShipExperiment` with the step's variant.
  | "ADVICE_STOP" // Call `StopExperiment` with the step's variant, which is empty for the whole experiment.
  | "ADVICE_INVESTIGATE" // The results can't be trusted until a fault is found.
;

/** Who may see a post. */
export type Audience =
  | "AUDIENCE_UNSPECIFIED" // Public in a new post; no change in an update.
  | "AUDIENCE_PUBLIC" // Everyone whom the author has not blocked; but only the followers of an author who is protected.
  | "AUDIENCE_FOLLOWERS" // The current followers of the author, or of its page or group. Never recommended or reposted.
  | "AUDIENCE_FRIENDS" // Accounts that follow the author and that the author follows. Never recommended or reposted.
  | "AUDIENCE_ONLY_ME" // The author alone.
;

/** A way in which a response is less than it should be. */
export type Degradation =
  | "DEGRADATION_UNSPECIFIED" // Never sent.
  | "DEGRADATION_RANKER_TIMEOUT" // Features and model missed their deadline, so the session is newest first.
  | "DEGRADATION_RANKER_FAILED" // The ranker failed or could not be reached, so the session is newest first.
  | "DEGRADATION_RANKER_OVERLOADED" // The server or the ranker had too much waiting, so the session is newest first.
  | "DEGRADATION_FEATURES_MISSING" // Some features could not be read, and the model ranked without them.
  | "DEGRADATION_SOURCE_MISSING" // A source was late or failed, and was left out of ranking. Followed posts still come, after the ranked.
  | "DEGRADATION_DELIVERY_DELAYED" // A post has waited more than 5 s for delivery. `next_since_id` stays below it.
  | "DEGRADATION_REDIS_UNAVAILABLE" // Redis is down or not yet trusted, and the page came from the store.
  | "DEGRADATION_SNAPSHOT_NOT_SAVED" // No snapshot could be saved, so the session is newest first.
  | "DEGRADATION_REPOSTS_MAY_REPEAT" // The session's memory of what it showed is lost, so a reposted post may come again.
  | "DEGRADATION_SCAN_LIMIT" // The page is short because a bounded scan found too little that is visible. Go on with the cursor.
  | "DEGRADATION_RECOMMENDATIONS_SHED" // The server is under pressure, and gathered no recommendations.
;

/** The order of a feed. */
export type FeedOrder =
  | "FEED_ORDER_UNSPECIFIED" // Ranked, unless `since_id` or `max_id` is set.
  | "FEED_ORDER_RANKED" // Best first, by the live model.
  | "FEED_ORDER_CHRONOLOGICAL" // Newest first, by `entry_id`.
;

/** Whether one account follows another. */
export type FollowState =
  | "FOLLOW_STATE_UNSPECIFIED" // Never in a response.
  | "FOLLOW_STATE_NONE" // It neither follows nor has asked to.
  | "FOLLOW_STATE_REQUESTED" // Its follow request waits for an answer.
  | "FOLLOW_STATE_FOLLOWING" // It follows.
;

/** What a file shows. */
export type MediaKind =
  | "MEDIA_KIND_UNSPECIFIED" // In a request: told by the upload, or by the URL's ending.
  | "MEDIA_KIND_IMAGE" // A picture, still or animated.
  | "MEDIA_KIND_VIDEO" // A video.
;

/** What the actors did. */
export type NotificationKind =
  | "NOTIFICATION_KIND_UNSPECIFIED" // Never sent.
  | "NOTIFICATION_KIND_FOLLOW" // They followed the viewer.
  | "NOTIFICATION_KIND_FOLLOW_REQUEST" // They asked to follow the viewer, who has not answered yet.
  | "NOTIFICATION_KIND_FOLLOW_APPROVAL" // They approved the viewer's request to follow them.
  | "NOTIFICATION_KIND_REACTION" // They liked, or gave another public reaction to, `post`, which is the viewer's.
  | "NOTIFICATION_KIND_REPLY" // `post` is a reply to one of the viewer's.
  | "NOTIFICATION_KIND_QUOTE" // `post` quotes one of the viewer's.
  | "NOTIFICATION_KIND_REPOST" // They reposted `post`, which is the viewer's.
  | "NOTIFICATION_KIND_MENTION" // `post` mentions the viewer.
;

/** Why an item was recommended. */
export type RecommendationReason =
  | "RECOMMENDATION_REASON_UNSPECIFIED" // The item was not recommended.
  | "RECOMMENDATION_REASON_CALLER" // The request named it in `extra_candidates`.
  | "RECOMMENDATION_REASON_ENGAGED_BY_FOLLOWED" // An account that the viewer follows liked it or replied to it.
  | "RECOMMENDATION_REASON_FOLLOWED_BY_FOLLOWED" // An account that the viewer follows follows its author.
  | "RECOMMENDATION_REASON_POPULAR" // Many accounts engaged with it lately.
  | "RECOMMENDATION_REASON_NEWEST" // It is among the newest public posts.
  | "RECOMMENDATION_REASON_DISCUSSED" // Its conversation was active lately.
  | "RECOMMENDATION_REASON_CONVERSATION" // It is in a conversation that the viewer has posted or engaged in.
  | "RECOMMENDATION_REASON_CO_ENGAGED" // Accounts that engaged with the same posts as the viewer, or with the post of `similar`, engaged with it too.
  | "RECOMMENDATION_REASON_ENGAGED_AUTHOR" // The viewer has engaged with its author.
  | "RECOMMENDATION_REASON_ENGAGED_TAG" // The viewer has engaged with posts that have one of its tags.
;

/** How an item came to be in the feed. */
export type Source =
  | "SOURCE_UNSPECIFIED" // In an explanation: no source proposes the post now.
  | "SOURCE_FOLLOWED" // An account that the viewer follows wrote or reposted it.
  | "SOURCE_OWN" // The viewer wrote or reposted it.
  | "SOURCE_RECOMMENDED" // See `recommendation_reason`.
  | "SOURCE_TAG" // It has a tag that the viewer follows, or that the request or the feed names.
  | "SOURCE_PINNED" // The feed's definition pins it.
;

/** The stages of a ranked feed, in order. */
export type Stage =
  | "STAGE_UNSPECIFIED" // No stage stopped or moved it: it stands where its score, or in a chronological feed its time, puts it.
  | "STAGE_VISIBILITY" // The viewer may not see it.
  | "STAGE_SOURCES" // No source proposed it.
  | "STAGE_FILTERS" // A filter removed it.
  | "STAGE_CHEAP_SCORE" // Its cheap score was too low for the model to see it.
  | "STAGE_RANKING" // The ranker gave no answer.
  | "STAGE_MIXING" // The model ranked it, and a mixing rule then moved it.
;

/** The order of the replies to each post of a thread. */
export type ThreadOrder =
  | "THREAD_ORDER_UNSPECIFIED" // Oldest first.
  | "THREAD_ORDER_OLDEST" // Oldest first.
  | "THREAD_ORDER_BEST" // Those with the most public reactions, replies and reposts first, and then the others, oldest first.
;

/** The state of an upload. */
export type UploadState =
  | "UPLOAD_STATE_UNSPECIFIED" // Never sent.
  | "UPLOAD_STATE_UPLOADING" // It waits for its file and for `FinishUpload`.
  | "UPLOAD_STATE_PROCESSING" // A video that waits for the transcoder.
  | "UPLOAD_STATE_READY" // It has its renditions.
  | "UPLOAD_STATE_FAILED" // For good; `failure` says why.
;

/** How a variant compares with the control on a metric. */
export type Verdict =
  | "VERDICT_UNSPECIFIED" // The control has none.
  | "VERDICT_NOT_KNOWN" // The interval holds 0, it is too early, or the split check failed.
  | "VERDICT_BETTER" // The whole interval is on the good side of 0.
  | "VERDICT_WORSE" // The whole interval is on the bad side of 0.
  | "VERDICT_HIGHER" // The whole interval is above 0, on a metric of your own whose good side is not known. Never of the primary metric.
  | "VERDICT_LOWER" // Likewise, below 0.
;

/** One message of `AddModel`. Only the first one's fields count, except for `pieces`. */
export interface AddModelRequest {
  /** A letter or digit, then up to 63 letters, digits, dots, dashes or underscores. */
  name?: string | undefined;
  /** Weights by head. Optional for `like`, `reply`, `repost`, `click`, `dwell` and `hide`. */
  weights?: Partial<Record<string, Float>> | undefined;
  /** The end of the training data, so that an evaluation can keep to what came later. */
  trainedUntil?: string | undefined;
  /** Who is doing this, for the history. */
  actor?: string | undefined;
  /** Each head's pieces are joined in the order of their arrival. At most 32 heads and 128 MiB in all. */
  pieces?: readonly HeadPiece[] | undefined;
  /**
   * The manifest that `ExportModel` gave, in place of `weights` and `trained_until`. It keeps the calibration and
   * the first stage, and a file that `homefeed train` made is refused without it.
   */
  manifest?: string | undefined;
}

/** The response of `AddModel`. */
export interface AddModelResponse {
  /** The new version. */
  model: Model;
  /** The CPU time that it took to score 100 candidates in its trial. */
  scoringMs: Float;
}

/** An answer to a follow request. */
export interface AnswerFollowRequestRequest {
  /** Who was asked. */
  accountId?: string | undefined;
  /** Who asked. */
  targetId: string;
  /** Makes them a follower. Otherwise the request is dropped, and they may ask again. */
  approve?: boolean | undefined;
}

/** It is durable and in force. */
export type AnswerFollowRequestResponse = Record<string, never>;

/** An experiment file. */
export interface ApplyExperimentRequest {
  /** Its text. */
  toml?: string | undefined;
  /**
   * If set, the call is `FAILED_PRECONDITION` unless the experiment has this `revision`. 0 means that it must be
   * new.
   */
  expectedRevision?: number | undefined;
}

/** The file is in force. */
export interface ApplyExperimentResponse {
  /** As it now stands. */
  experiment: Experiment;
}

/** A feed's definition. A mistake is refused with its place and cause, and changes nothing. */
export interface ApplyFeedRequest {
  /** The text of its file. */
  toml?: string | undefined;
  /**
   * The revision that this replaces, or 0 if the feed must be new. If another is live, the call is
   * FAILED_PRECONDITION. Unset, it replaces any.
   */
  expectedRevision?: Int64 | undefined;
}

/** It is durable, and in force on this server. */
export interface ApplyFeedResponse {
  /** The feed. */
  feed: FeedSummary;
  /** There was a feed of this name already. */
  replaced: boolean;
}

/** A hashtag to bar from trends. */
export interface BarHashtagRequest {
  /** With or without its `#`. */
  hashtag: string;
}

/** It is durable and in force. */
export type BarHashtagResponse = Record<string, never>;

/** One account follows many. */
export interface BatchFollowRequest {
  /** Who follows. */
  accountId?: string | undefined;
  /** Who is followed. */
  targetIds?: readonly string[] | undefined;
}

/** Every target is followed, except these. */
export interface BatchFollowResponse {
  /** Targets that a block, in either direction, keeps the account from following. */
  refusedTargetIds: string[];
}

/** Many posts, for one viewer. */
export interface BatchGetPostsRequest {
  /** Who is looking. Empty for a viewer who is signed out, where the server allows that. */
  viewerId?: string | undefined;
  /** The posts. */
  postIds?: readonly Int64[] | undefined;
  /** More posts, by the caller's IDs. */
  postExternalIds?: readonly string[] | undefined;
}

/** The posts that exist and that the viewer may see. */
export interface BatchGetPostsResponse {
  /** In the order asked for, `post_ids` first, each once. */
  posts: Post[];
}

/** Many accounts, for one viewer. */
export interface BatchGetProfilesRequest {
  /** Who is looking. Empty for a viewer who is signed out, where the server allows that. */
  viewerId?: string | undefined;
  /** Whose profiles; at most 200. */
  accountIds?: readonly string[] | undefined;
  /** Also reads each one's counts. */
  includeCounts?: boolean | undefined;
}

/** The accounts that the viewer may see. */
export interface BatchGetProfilesResponse {
  /** In the order asked for, each once. */
  accounts: ProfileView[];
}

/** One account blocks another. */
export interface BlockRequest {
  /** Who blocks. */
  accountId?: string | undefined;
  /** Who is blocked. */
  targetId: string;
}

/** It is durable and in force. */
export type BlockResponse = Record<string, never>;

/** Takes no arguments. */
export type CheckOnlyGeneratedRequest = Record<string, never>;

/** The store is empty, or holds only accounts whose IDs begin with `generated-`. */
export type CheckOnlyGeneratedResponse = Record<string, never>;

/** A new post. */
export interface CreatePostRequest {
  /** Who writes it. */
  authorId?: string | undefined;
  /** May be empty. Feeds show a repost as its original, without this text. */
  text?: string | undefined;
  /**
   * For a day, a repeat by this author with this key returns the first post. The same key with other content is
   * ALREADY_EXISTS.
   */
  idempotencyKey?: string | undefined;
  /** The caller's own ID, unique among all posts. */
  externalId?: string | undefined;
  /** Public unless set. */
  audience?: Audience | undefined;
  /** Makes it a reply. */
  replyToPostId?: Int64 | undefined;
  /** Makes it a repost. An account has one repost of a post: a second call returns the first. */
  repostOfPostId?: Int64 | undefined;
  /** Any JSON text. homefeed stores it and hands it back. */
  attributes?: string | undefined;
  /** Instead of `reply_to_post_id`. */
  replyToExternalId?: string | undefined;
  /** Instead of `repost_of_post_id`. */
  repostOfExternalId?: string | undefined;
  /** Up to 10 images and videos. Until all are ready, only the author sees the post. */
  media?: readonly NewMedia[] | undefined;
  /** A page or group to make it in. It reaches that account's followers as well as the author's. */
  placeId?: string | undefined;
  /** Its language as a BCP 47 tag, such as `en` or `pt-BR`. May be empty. */
  language?: string | undefined;
  /** Up to 100 tags besides the hashtags of the text, each with or without its #. */
  tags?: readonly string[] | undefined;
  /** Makes it a quote of a post that its author may see. A quote may also be a reply, but not a repost. */
  quoteOfPostId?: Int64 | undefined;
  /** Instead of `quote_of_post_id`. */
  quoteOfExternalId?: string | undefined;
  /**
   * Up to 50 accounts that it mentions, for an app whose account IDs are not handles. If there are none, each
   * `@account_id` in the text is a mention.
   */
  mentionIds?: readonly string[] | undefined;
  /** The caller's own vector of the text, in place of the text model's. */
  textVector?: TextVector | undefined;
}

/** The stored post. */
export interface CreatePostResponse {
  /** As its author sees it. */
  post: Post;
}

/** A file that the client is about to upload. */
export interface CreateUploadRequest {
  /** Who will post it. */
  accountId?: string | undefined;
  /**
   * image/jpeg, image/png, image/apng, image/webp, image/gif, image/heic, image/heif, image/avif, video/mp4,
   * video/quicktime or video/webm.
   */
  contentType?: string | undefined;
  /** Its exact size. */
  sizeBytes?: Int64 | number | undefined;
}

/** Where to send the file. */
export interface CreateUploadResponse {
  /** The new upload. */
  upload: Upload;
  /** PUT the file here as the whole body, with no key or token. */
  uploadUrl: string;
  /** The PUT must begin before this. */
  expireTime: string;
}

/** A file that the transcoder has made. */
export interface CreateVideoFileRequest {
  /** The video. */
  uploadId: string;
  /** video/mp4, video/webm, image/jpeg, image/png or image/webp. */
  contentType?: string | undefined;
  /** Its exact size. */
  sizeBytes?: Int64 | number | undefined;
}

/** Where to send the file. */
export interface CreateVideoFileResponse {
  /** Names it in `FinishVideo`. */
  file: string;
  /** PUT the file here within 30 minutes. */
  uploadUrl: string;
}

/** A token for an account that the backend has signed in. */
export interface CreateViewerTokenRequest {
  /** The account. */
  viewerId?: string | undefined;
  /** 0 means 900. At most 3,600. */
  lifetimeSeconds?: number | undefined;
  /** What it may do, of `read`, `events`, `ties` and `posts`. All of them if empty. */
  scopes?: readonly string[] | undefined;
}

/** The token, to hand to the app. */
export interface CreateViewerTokenResponse {
  /** A JWT. */
  token: string;
  /** When it ends, and any stream that was opened with it. */
  expireTime: string;
}

/** A post whose delivery kept failing. */
export interface DeadLetter {
  /** The post. */
  postId: Int64;
  /** Its author. */
  authorId: string;
  /** Of its last failure. */
  cause: string;
  /** The external ID of `post_id`. */
  postExternalId: string;
}

/** An account that leaves. */
export interface DeleteAccountRequest {
  /** Which. */
  accountId: string;
}

/** The account is gone from every read, and its erasure is sure to follow. */
export interface DeleteAccountResponse {
  /** For `GetErasure`. */
  erasureId: Int64;
}

/** A post to take away. */
export interface DeletePostRequest {
  /** Must be the post's author. */
  authorId?: string | undefined;
  /** The post. */
  postId?: Int64 | undefined;
  /** Instead of `post_id`. */
  postExternalId?: string | undefined;
}

/** No later request shows the post. */
export type DeletePostResponse = Record<string, never>;

/** A variant against the control, on one metric. Bounds are unset where the data can't give them yet. */
export interface Effect {
  /** It rests on the data up to this time. */
  time: string;
  /** The control's value, weighted over periods as the variant's is. */
  controlValue: Float;
  /** The variant's value less the control's, after outliers are capped and earlier activity is adjusted for. */
  difference: Float;
  /** The lower bound of `difference`. */
  low?: Float;
  /** The upper bound of `difference`. */
  high?: Float;
  /** `difference` as a share of the control's adjusted value, if that is above 0. */
  lift?: Float;
  /** The lower bound of `lift`. */
  liftLow?: Float;
  /** The upper bound of `lift`. */
  liftHigh?: Float;
}

/** The request of `EndShadow`. */
export interface EndShadowRequest {
  /** Who is doing this, for the history. */
  actor?: string | undefined;
}

/** The response of `EndShadow`. */
export type EndShadowResponse = Record<string, never>;

/** Something that a viewer did with a post. */
export interface Event {
  /**
   * An event that repeats one of this viewer's IDs has no effect. An impression's is remembered for at least a day,
   * that of a like, unlike, hide or unhide for good, and any other for at least a week.
   */
  eventId?: string | undefined;
  /** Who did it. */
  viewerId?: string | undefined;
  /** The post. A repost stands for its original. */
  postId?: Int64 | undefined;
  /** Set this or `custom_action`. */
  action?: Action | undefined;
  /** An action of the caller's own, in lower-case letters, digits and underscores. */
  customAction?: string | undefined;
  /** When; now if unset or in the future. */
  eventTime?: string | undefined;
  /** For ACTION_DWELL. */
  dwellMs?: Int64 | number | undefined;
  /** The response that showed the post. */
  requestId?: string | undefined;
  /** Instead of `post_id`. */
  postExternalId?: string | undefined;
}

/** An experiment as it stands. */
export interface Experiment {
  /** From its file. */
  name: string;
  /** Experiments in one layer share no viewers. */
  layer: string;
  /** The variant that the others are compared with. */
  control: string;
  /** The metric that decides the verdict. */
  primaryMetric: string;
  /** In the order of its first file. */
  variants: Variant[];
  /** False once it is stopped or shipped. */
  running: boolean;
  /** When it was first applied. */
  startTime: string;
  /** Unset while it runs. */
  endTime?: string;
  /** The variant that was made the default, or empty. */
  shipped: string;
  /** Oldest first. Only a report has the promotions of models. */
  marks: ExperimentMark[];
  /** The feed that it is about. */
  feed: string;
  /** It grows with every change. Send it as `expected_revision` to act only on the state that you have seen. */
  revision: number;
}

/** Something that happened during an experiment. */
export interface ExperimentMark {
  /** When. */
  time: string;
  /** One of percentages, stop, guardrail, ship and promotion. */
  kind: string;
  /** In words. */
  text: string;
}

/** A post that the viewer may see. Any other is NOT_FOUND. */
export interface ExplainPostRequest {
  /** Whose feed. */
  viewerId?: string | undefined;
  /** The post. A repost stands for its original. */
  postId?: Int64 | undefined;
  /** Instead of `post_id`. */
  postExternalId?: string | undefined;
  /** As in `GetFeedRequest`. */
  context?: Partial<Record<string, string>> | undefined;
  /** As in `GetFeedRequest`. */
  languages?: readonly string[] | undefined;
  /** As in `GetFeedRequest`. */
  feed?: string | undefined;
  /** As in `GetFeedRequest`. */
  tags?: readonly string[] | undefined;
  /** As in `GetFeedRequest`. */
  aboutPostId?: Int64 | undefined;
  /** As in `GetFeedRequest`. */
  aboutPostExternalId?: string | undefined;
}

/** Why the post is in the feed, and why it stands where it does. */
export interface ExplainPostResponse {
  /** How it comes to be in the feed. */
  source: Source;
  /** Set when `source` is SOURCE_RECOMMENDED. */
  recommendationReason: RecommendationReason;
  /** Each action's probability and weight, and the features that moved the score most. Unset for a viewer token. */
  explanation?: ScoreExplanation;
  /** In plain words, why it stands where it does, with any mixing rule that moved it; or why it is not in the feed. */
  cause: string;
}

/** The request of `ExportModel`. */
export interface ExportModelRequest {
  /** The version. */
  name?: string | undefined;
}

/** One message of `ExportModel`. */
export interface ExportModelResponse {
  /** In the first message, the version's `manifest.json`. */
  manifest: string;
  /** Each head's pieces are to be joined in the order of their arrival. */
  pieces: HeadPiece[];
}

/** One feature's part in a score. */
export interface FeatureEffect {
  /** As `view__feature`. */
  name: string;
  /** Absent if it is unknown. */
  value?: Float;
  /** How far it moved the score, over all heads. */
  effect: Float;
}

/** A feature, as in `homefeed features list`. */
export interface FeatureHealth {
  /** As a model names it. */
  name: string;
  /** The type of its values. */
  type: string;
  /** `built-in`, or where else it is defined. */
  origin: string;
  /** What it means. */
  description: string;
  /** Since the latest event that it reflects, or since the end of what was materialized. Absent if there is none. */
  ageSeconds?: Float;
  /** How often it has no value. Absent if there is nothing to sample. */
  shareMissing?: Float;
  /**
   * One of your own is older than its `ttl` or a week; a built-in one is over an hour old, while events wait for
   * it.
   */
  stale: boolean;
  /** The version that was asked about reads it, but it no longer exists, or has another type. */
  gone: boolean;
}

/** One card of a feed. */
export interface FeedItem {
  /** The ID of the post, or of the repost that put it here. Chronological order goes by this. */
  entryId: Int64;
  /** For a repost, the original. */
  post: Post;
  /** How it came to be here. */
  source: Source;
  /** The viewer and followed accounts that reposted it, latest first. */
  repostedBy: string[];
  /** The model's score; 0 if the model did not rank this item. */
  score: number;
  /** The viewer had seen it. In a ranked session, the first seen item is the "all caught up" point. */
  seen: boolean;
  /** The post that it replies to; unset if there is none, or it is gone. */
  parent?: Post;
  /** Set when `source` is SOURCE_RECOMMENDED. */
  recommendationReason: RecommendationReason;
  /** If `entry_id` is that of a repost, the repost's external ID. */
  repostExternalId: string;
  /** The profiles of `reposted_by`, in the same order. */
  reposters: Profile[];
}

/** A feed that requests can name. */
export interface FeedSummary {
  /** What a request gives as `feed`. */
  name: string;
  /** It has no file, and can't be removed. */
  builtIn: boolean;
  /** As its file lists them. Empty for a built-in feed. */
  sources: string[];
  /** Workers are still listing the earlier posts that meet its conditions. It is served meanwhile, more slowly. */
  indexing: boolean;
}

/** An upload whose file has been PUT. */
export interface FinishUploadRequest {
  /** Whose it is. */
  accountId?: string | undefined;
  /** The upload. */
  uploadId: string;
}

/** The file was accepted. */
export interface FinishUploadResponse {
  /** Ready, or for a video processing. */
  upload: Upload;
}

/** How transcoding went. */
export interface FinishVideoRequest {
  /** The video. */
  uploadId: string;
  /** They are served as they are, so the transcoder must drop location and other metadata. */
  renditions?: readonly VideoRendition[] | undefined;
  /** Instead of `renditions`: why there are none, which the author can read. */
  failure?: string | undefined;
}

/** The video waits no longer. */
export interface FinishVideoResponse {
  /** Ready or failed. */
  upload: Upload;
}

/** One account follows another. */
export interface FollowRequest {
  /** Who follows. */
  accountId?: string | undefined;
  /** Who is followed. */
  targetId: string;
}

/** It is durable and in force. */
export type FollowResponse = Record<string, never>;

/** A tag to follow. */
export interface FollowTagRequest {
  /** Whose feeds. */
  accountId?: string | undefined;
  /** With or without its #. */
  tag: string;
}

/** It is durable and in force. */
export type FollowTagResponse = Record<string, never>;

/** What one source proposed, before any filter. */
export interface FunnelSource {
  /** Unspecified for the posts of the viewer and those whom they follow. */
  recommendationReason: RecommendationReason;
  /** How many entries. */
  count: number;
  /** As the feed lists it. */
  name: string;
}

/** A stage of making a page. */
export interface FunnelStage {
  /** `viewer`, `gather`, `filter`, `cheap_score`, `rank`, `mix`, `page` or `save`. */
  name: string;
  /** How many entries it left. For `viewer`, how many accounts they follow. */
  count: number;
  /** How long it took. */
  durationMs: Float;
}

/** One account. */
export interface GetAccountRequest {
  /** Which. */
  accountId?: string | undefined;
}

/** An account as it, or the backend, sees it. */
export interface GetAccountResponse {
  /** Its profile. */
  profile: Profile;
  /** Whether its feed has recommendations. */
  recommendations: boolean;
  /** Whether an admin has suspended it. */
  suspended: boolean;
  /** It was deleted, and its ID is not free yet. */
  deleting: boolean;
  /**
   * A viewer token can't follow it. That is so if it is protected, or if posts of it for followers or friends were
   * imported or put, and neither a call nor an accounts file has said whether it is protected.
   */
  approvesFollowers: boolean;
  /** Its saved languages. */
  languages: string[];
  /** See `SetReplyFilter`. */
  hideRepliesToUnfollowed: boolean;
}

/** Whose assignments. */
export interface GetAssignmentsRequest {
  /** The viewer. */
  viewerId?: string | undefined;
  /** As in `GetFeedRequest`: it decides who is eligible. */
  context?: Partial<Record<string, string>> | undefined;
  /** Only this feed's experiments count. Empty means `home`. */
  feed?: string | undefined;
}

/** A viewer's assignments. */
export interface GetAssignmentsResponse {
  /** The viewer's variant in each experiment that they are in. */
  assignments: Partial<Record<string, string>>;
}

/** One erasure. */
export interface GetErasureRequest {
  /** From `DeleteAccount`. */
  erasureId: Int64;
}

/** How far an erasure is. */
export interface GetErasureResponse {
  /** The data is erased, and the account's ID names a new, empty account. */
  finished: boolean;
}

/** Which experiment. */
export interface GetExperimentReportRequest {
  /** The experiment, running or ended. */
  name: string;
  /** At how many evenly spaced times to give each effect's `history`, up to 50. 0 means 20. */
  historyPoints?: number | undefined;
}

/** All that is known of an experiment. */
export interface GetExperimentReportResponse {
  /** As it now stands. */
  experiment: Experiment;
  /** In the order of `experiment.variants`. */
  variants: VariantResult[];
  /** Whether the results can be trusted. */
  splitCheck: SplitCheck;
  /** The chance that one metric's intervals hold for all variants at all times. */
  confidence: Float;
  /** The share of viewers that the report rests on: below 1 only for very large experiments. */
  sample: Float;
  /** The store holds only generated accounts. */
  simulated: boolean;
  /** The whole report in a sentence. */
  conclusion: string;
  /** What follows from it. */
  nextStep: NextStep;
  /** The report rests on the data up to this time. */
  time: string;
}

/** A feed whose file to return. */
export interface GetFeedDefinitionRequest {
  /** The feed. */
  name: string;
}

/** A feed's file. */
export interface GetFeedDefinitionResponse {
  /** As it was applied. */
  toml: string;
  /** A digest of that text, for `ApplyFeedRequest.expected_revision`. */
  revision: Int64;
}

/** One page for one viewer. With a cursor, repeat the first request's order and filters; the limit may change. */
export interface GetFeedRequest {
  /** Whose feed. Empty for a viewer who is signed out, where the server allows that; never for `home`. */
  viewerId?: string | undefined;
  /** 0 means 20, above 200 means 200. */
  limit?: number | undefined;
  /** `next_cursor` of the page before. */
  cursor?: string | undefined;
  /** Ranked unless set. */
  order?: FeedOrder | undefined;
  /** Only entries above this ID. Implies chronological order. */
  sinceId?: Int64 | undefined;
  /** Only entries at or below this ID. Implies chronological order. */
  maxId?: Int64 | undefined;
  /** Leaves out replies. */
  excludeReplies?: boolean | undefined;
  /** Leaves out reposts. */
  excludeReposts?: boolean | undefined;
  /** Leaves out recommendations, `extra_candidates` included. */
  excludeRecommendations?: boolean | undefined;
  /** The client sends ACTION_IMPRESSION itself. Otherwise asking for a page counts as seeing the one before. */
  reportsImpressions?: boolean | undefined;
  /** Marks nothing as seen, and logs nothing. */
  peek?: boolean | undefined;
  /** Facts about the request, such as the device, that a model may read. */
  context?: Partial<Record<string, string>> | undefined;
  /** Public posts to consider as recommendations in a new ranked session. */
  extraCandidates?: readonly Int64[] | undefined;
  /** More of them, by the caller's IDs. */
  extraCandidateExternalIds?: readonly string[] | undefined;
  /**
   * Only posts in these languages, as BCP 47 tags, and those that have none. `en` matches `en-GB`. Without any, the
   * viewer's saved languages count.
   */
  languages?: readonly string[] | undefined;
  /** `home` if empty; `for_you`, `tag`, `similar`, or a feed of your own. */
  feed?: string | undefined;
  /** For the feed `tag`, which shows the posts that have any of them. At most 100. */
  tags?: readonly string[] | undefined;
  /** For the feed `similar`, which shows posts like this one. NOT_FOUND unless the viewer may see it. */
  aboutPostId?: Int64 | undefined;
  /** Instead of `about_post_id`. */
  aboutPostExternalId?: string | undefined;
}

/** One page. */
export interface GetFeedResponse {
  /** Shorter than the limit only at the end, or with DEGRADATION_SCAN_LIMIT. */
  items: FeedItem[];
  /** Empty at the end, and only there. */
  nextCursor: string;
  /**
   * Nothing at or below this ID was still on its way when the session began. Poll with it as `since_id`, drop
   * repeats, and nothing is missed.
   */
  nextSinceId: Int64;
  /** The order that the session really has. */
  servedOrder: FeedOrder;
  /** Every way in which this response is degraded. */
  degradations: Degradation[];
  /** The version that ranked the session; empty if none did. */
  modelVersion: string;
  /** The viewer's variant in each experiment. */
  assignments: Partial<Record<string, string>>;
  /** The cursor's snapshot had expired or was lost, and this is the first page of a new session. */
  sessionRestarted: boolean;
  /** Send it back with events about these items. */
  requestId: string;
}

/** One post, for one viewer. */
export interface GetPostRequest {
  /** Who is looking. Empty for a viewer who is signed out, where the server allows that. */
  viewerId?: string | undefined;
  /** The post. */
  postId?: Int64 | undefined;
  /** Instead of `post_id`. */
  postExternalId?: string | undefined;
}

/** The post that was asked for. */
export interface GetPostResponse {
  /** As the viewer sees it. */
  post: Post;
}

/** One account, for one viewer. */
export interface GetProfileRequest {
  /** Who is looking. Empty for a viewer who is signed out, where the server allows that. */
  viewerId?: string | undefined;
  /** Whose profile. */
  accountId: string;
}

/** The account that was asked for. */
export interface GetProfileResponse {
  /** As the viewer sees it. */
  account: ProfileView;
}

/** The request of `GetShadowReport`. */
export type GetShadowReportRequest = Record<string, never>;

/** How the version in shadow compares with the live one, since the later of the two took its place. */
export interface GetShadowReportResponse {
  /** The version in shadow. */
  name: string;
  /** The version that it is compared with. */
  live: string;
  /** The share of ranked sessions that it scores. */
  sample: Float;
  /** How many sessions both have scored. */
  sessions: number;
  /** Sampled sessions that it failed to score. */
  failed: number;
  /** Sampled sessions that were left out because too many were waiting. */
  dropped: number;
  /**
   * The mean share of the live version's top ten that is in its own. Absent, like the rest, until there are
   * sessions.
   */
  top10Overlap?: Float;
  /** The mean of Spearman's correlation between the two orders, from -1 to 1. */
  rankCorrelation?: Float;
  /** The median time for its scoring, and for reading features if it needs any more than the live version. To 10%. */
  latencyP50Ms?: Float;
  /** The 99th percentile of that time. */
  latencyP99Ms?: Float;
}

/** What to report. */
export interface GetStatusRequest {
  /** Also report on each feature. That samples the store and the training log, so don't poll with it. */
  includeFeatures?: boolean | undefined;
  /** With `include_features`: only the features that this model version reads, with any that are gone. */
  modelVersion?: string | undefined;
}

/** Counts and latencies are over `window_seconds`, unless they say otherwise. */
export interface GetStatusResponse {
  /** What needs attention, in plain words. Empty when all is well. */
  problems: string[];
  /** The fan-out lag: how long the oldest unfinished change has waited. The promise is 5 s. */
  queueLagSeconds: Float;
  /** Whether a server is running. */
  serving: boolean;
  /** Whether the store answers. If not, the figures that it holds are 0. */
  storeUp: boolean;
  /** Whether every Redis primary answers and is up to date. If not, other processes may be left out. */
  redisUp: boolean;
  /** Those that have reported in the last 30 s. */
  processes: Process[];
  /** About five minutes, or less if no process has run so long. */
  windowSeconds: Float;
  /** From a post's creation to its last follower's feed, against 5 s. */
  deliveryLatency: Latency;
  /** Making a page, against 200 ms. */
  pageLatency: Latency;
  /** Features and model together, against the ranking deadline. */
  rankingLatency: Latency;
  /** Over all servers. */
  pagesPerSecond: Float;
  /** Pages with at least one degradation, out of `page_latency.count`. */
  degradedPages: Int64;
  /** Pages by degradation, such as `ranker_timeout`. */
  degradations: Partial<Record<string, Int64>>;
  /** Calls by status, such as `OK`. */
  calls: Partial<Record<string, Int64>>;
  /** By cache, the share of values that Redis had. */
  cacheHitShare: Partial<Record<string, Float>>;
  /** Changes in the outbox now. */
  unfinishedChanges: Int64;
  /** Fan-out jobs in the queues `small` and `large` now. */
  queuedJobs: Partial<Record<string, Int64>>;
  /** Dead letters now. */
  deadLetters: Int64;
  /** Records of the activity log that no feature reflects yet. A page's impressions are one record. */
  eventsAwaitingFeatures: Int64;
  /** Best-effort data that was ever dropped, by kind. */
  dropped: Partial<Record<string, Int64>>;
  /** The version that is promoted. */
  modelVersion: string;
  /** Ranked pages by the version that really ordered them. */
  servedVersions: Partial<Record<string, Int64>>;
  /** Authors who are pulled, not fanned out. */
  celebrities: Int64;
  /** The setting of the process that answered. */
  celebrityThreshold: Int64;
  /** Followers that one busy worker reaches in a second. Absent until workers have made 1,000 appends. */
  appendsPerSecond?: Float;
  /** As many followers as one worker reaches in half of the promised 5 s. */
  suggestedCelebrityThreshold?: Int64;
  /** Only with `include_features`. */
  features: FeatureHealth[];
  /** Whether the activity log answers. If not, the figures that it holds are 0 or empty. */
  activityLogUp: boolean;
  /** By consumer group, the records of the activity log that it has yet to commit. */
  activityLag: Partial<Record<string, Int64>>;
  /** By consumer group, the records that it has ever committed. */
  activityCommitted: Partial<Record<string, Int64>>;
  /** Records of the activity log that were ever set aside, because they could not be read. */
  recordsSetAside: Int64;
  /** Records that Kafka's retention ever took before every group had read them. */
  recordsExpired: Int64;
  /** Pages by their feed. Past 50 of the user's own feeds, a process counts the others together as `(other)`. */
  servedFeeds: Partial<Record<string, Int64>>;
  /** How long the oldest event has waited in the store for Kafka. It is known while Kafka is down. */
  unsentEventsSeconds: Float;
  /** Whether the activity log is Kafka, and not a table of the store. */
  usesKafka: boolean;
  /** The main figures and their time, as `ListHealthSamples` would give them. */
  sample: HealthSample;
}

/** A page of a thread. */
export interface GetThreadRequest {
  /** Who is looking. */
  viewerId?: string | undefined;
  /** Any post of the thread, or the `post_id` of a marker. A repost stands for its original. */
  postId?: Int64 | undefined;
  /** How many levels of replies, up to 500: 1 gives only the direct ones. 0 means all. */
  depth?: number | undefined;
  /** How many replies: 0 means 20, above 200 means 200. */
  limit?: number | undefined;
  /** `next_cursor` of the page before. Of the other fields, only `limit` may change. */
  cursor?: string | undefined;
  /** Instead of `post_id`. */
  postExternalId?: string | undefined;
  /** Oldest first unless set. */
  order?: ThreadOrder | undefined;
}

/** A post, and the conversation around it. */
export interface GetThreadResponse {
  /** From the thread's root down to the post's parent. Each that the viewer may not see is a marker. */
  ancestors: Post[];
  /** The post that was asked for, or its marker. */
  post: Post;
  /** Depth first: each reply is followed by its own replies. */
  replies: ThreadReply[];
  /** Empty at the end, and only there. */
  nextCursor: string;
}

/** The request of `GetTrainingSchedule`. */
export type GetTrainingScheduleRequest = Record<string, never>;

/** The training schedule, with the settings that the workers have. */
export interface GetTrainingScheduleResponse {
  /** The hours from the start of one run to that of the next. 0 if the schedule is off. */
  everyHours: Float;
  /** The percentage of viewers who get a winner in its experiment. 0 if it is promoted without one. */
  experimentPercent: Float;
  /** The metric that decides an experiment. */
  experimentMetric: string;
  /** The longest that an experiment runs. */
  experimentDays: Float;
  /** When the next run is due. Unset while the schedule is off, or a run is under way. */
  nextRunTime?: string;
  /** The latest 50, newest first. */
  runs: ScheduledRun[];
}

/** The trends, for one viewer. */
export interface GetTrendingRequest {
  /** Who is looking. */
  viewerId?: string | undefined;
  /** For each list: 0 means 20. There are never more than 50. */
  limit?: number | undefined;
}

/** Both lists begin with the steepest rise. */
export interface GetTrendingResponse {
  /** The hashtags. */
  hashtags: TrendingHashtag[];
  /** Recent posts that more accounts liked, replied to or reposted than is usual for their author. */
  posts: Post[];
}

/** One of an account's uploads. */
export interface GetUploadRequest {
  /** Whose it is. */
  accountId?: string | undefined;
  /** The upload. */
  uploadId: string;
}

/** The upload that was asked for. */
export interface GetUploadResponse {
  /** As it stands. */
  upload: Upload;
}

/** All or part of one head's file, in LightGBM's text format. */
export interface HeadPiece {
  /** The action that it predicts. */
  head?: string | undefined;
  /** The next bytes of the file. */
  content?: string | undefined;
}

/** One head's part in a score. */
export interface HeadPrediction {
  /** The action, such as `like`. */
  name: string;
  /** Its probability, or the plain output of a head that is no classifier. */
  prediction: Float;
  /** What the prediction is multiplied by. */
  weight: Float;
}

/** The main figures of a whole deployment at one time. Rates and latencies are over the five minutes before it. */
export interface HealthSample {
  /** By the clock of the server that took it. */
  time: string;
  /** How many things needed attention. */
  problems: number;
  /** Over all servers. */
  pagesPerSecond: Float;
  /** The median time of a page. Absent if there was none. */
  pageP50Ms?: Float;
  /** The 99th percentile of that time. */
  pageP99Ms?: Float;
  /** The 99th percentile of the time from a post's creation to its last follower's feed. Absent if there was none. */
  deliveryP99Ms?: Float;
  /** How long the oldest unfinished change had waited. */
  queueLagSeconds: Float;
  /** The records of the activity log that its slowest consumer group had yet to commit. Absent if the log was down. */
  activityLag?: Int64;
}

/** Takes no arguments. */
export type InspectCommunityRequest = Record<string, never>;

/** Who is there. */
export interface InspectCommunityResponse {
  /** Up to 20 of the earliest accounts. Those whose home feed is ranked come first. */
  accountIds: string[];
  /** There are accounts, and every ID begins with `generated-`. */
  generated: boolean;
}

/**
 * One page for one viewer. Name at most one of an order, a version and a variant; with none, it is the page that
 * the viewer would get. A version or variant has at least 5 s to rank, since its model may have to be loaded.
 */
export interface InspectFeedRequest {
  /** Whose feed. */
  viewerId?: string | undefined;
  /** 0 means 20, above 200 means 200. */
  limit?: number | undefined;
  /** `next_cursor` of the page before. Repeat the other fields with it. */
  cursor?: string | undefined;
  /** In this order, whatever the viewer's experiments say. */
  order?: FeedOrder | undefined;
  /** Ranked by this version, with its own weights. */
  modelVersion?: string | undefined;
  /** With `variant`: as for a viewer who is in that variant, and in no other experiment. */
  experiment?: string | undefined;
  /** One of `experiment`. */
  variant?: string | undefined;
  /** As in `GetFeedRequest`. */
  context?: Partial<Record<string, string>> | undefined;
  /** As in `GetFeedRequest`. */
  feed?: string | undefined;
  /** As in `GetFeedRequest`. */
  tags?: readonly string[] | undefined;
  /** As in `GetFeedRequest`. */
  aboutPostId?: Int64 | undefined;
  /** As in `GetFeedRequest`. */
  aboutPostExternalId?: string | undefined;
}

/** A page, and how it was made. */
export interface InspectFeedResponse {
  /** As `GetFeed` would return it. */
  page: GetFeedResponse;
  /** In order. Only the first page of a ranked session has them all. */
  stages: FunnelStage[];
  /** Only on the first page of a ranked session. */
  sources: FunnelSource[];
}

/** A feed that is being looked at. */
export interface InspectNewsRequest {
  /** Whose feed. */
  viewerId?: string | undefined;
  /** As in `WatchFeedRequest`. */
  sinceId?: Int64 | undefined;
  /** As in `GetFeedRequest`. */
  feed?: string | undefined;
  /** As in `GetFeedRequest`. */
  tags?: readonly string[] | undefined;
  /** As in `GetFeedRequest`. */
  aboutPostId?: Int64 | undefined;
  /** As in `GetFeedRequest`. */
  aboutPostExternalId?: string | undefined;
}

/** What is new for the viewer. */
export interface InspectNewsResponse {
  /** As in `WatchFeedResponse`. */
  newPostCount: number;
  /** As in `GetTrendingResponse`, but at most 10, and empty while Redis is down. */
  hashtags: TrendingHashtag[];
}

/** A post, and the feed in which to look for it. */
export interface InspectPostRequest {
  /** Whose feed. */
  viewerId?: string | undefined;
  /** The post. A repost stands for its original. */
  postId?: Int64 | undefined;
  /** Instead of `post_id`. */
  postExternalId?: string | undefined;
  /** As in `InspectFeedRequest`. */
  modelVersion?: string | undefined;
  /** As in `InspectFeedRequest`. */
  experiment?: string | undefined;
  /** As in `InspectFeedRequest`. */
  variant?: string | undefined;
  /** As in `GetFeedRequest`. */
  context?: Partial<Record<string, string>> | undefined;
  /** As in `InspectFeedRequest`. */
  order?: FeedOrder | undefined;
  /** As in `GetFeedRequest`. */
  feed?: string | undefined;
  /** As in `GetFeedRequest`. */
  tags?: readonly string[] | undefined;
  /** As in `GetFeedRequest`. */
  aboutPostId?: Int64 | undefined;
  /** As in `GetFeedRequest`. */
  aboutPostExternalId?: string | undefined;
  /** Instead of `feed`: as in `PreviewFeedRequest`. */
  toml?: string | undefined;
}

/** What became of the post, and why. */
export interface InspectPostResponse {
  /** As `TracePost` would return it. */
  trace: TracePostResponse;
  /** As `ExplainPost` would return it. Unset if the viewer may not see the post. */
  why?: ExplainPostResponse;
  /** As the viewer sees it. Unset if they may not. */
  post?: Post;
  /** The name of each mixing rule that moved it, in the order in which they did. */
  mixingRules: string[];
}

/** An account to look for. */
export interface InspectViewerRequest {
  /** Its ID. */
  viewerId?: string | undefined;
}

/** What is known of the account. */
export interface InspectViewerResponse {
  /** A write or an import has named it. */
  exists: boolean;
}

/** Times, estimated from a histogram. With a `count` of 0, only the deadline is set. */
export interface Latency {
  /** How many were timed. */
  count: Int64;
  /** What they are held against. */
  deadlineMs: Float;
  /** The median. */
  p50Ms: Float;
  /** The 95th percentile. */
  p95Ms: Float;
  /** The 99th percentile. */
  p99Ms: Float;
  /** The share that took longer than the deadline. */
  shareLate: Float;
}

/** Asks for all of them. There are at most 10,000. */
export type ListBarredHashtagsRequest = Record<string, never>;

/** The barred hashtags. */
export interface ListBarredHashtagsResponse {
  /** Sorted, without the `#`, and case-folded. */
  hashtags: string[];
}

/** A page of those whom an account has blocked. */
export interface ListBlocksRequest {
  /** Which account. */
  accountId?: string | undefined;
  /** 0 means 20, above 200 means 200. */
  limit?: number | undefined;
  /** `next_cursor` of the page before. */
  cursor?: string | undefined;
}

/** Those whom it has blocked, in a stable order. */
export interface ListBlocksResponse {
  /** The caller's own IDs. */
  accountIds: string[];
  /** Empty at the end, and only there. */
  nextCursor: string;
}

/** Asks for the oldest dead letters. */
export interface ListDeadLettersRequest {
  /** 0 means 20, and above 200 means 200. */
  limit?: number | undefined;
}

/** The oldest dead letters. */
export interface ListDeadLettersResponse {
  /** Oldest first. */
  deadLetters: DeadLetter[];
  /** How many there are in all. */
  total: Int64;
}

/** Takes no arguments. */
export type ListExperimentsRequest = Record<string, never>;

/** Experiments, and what they left behind. */
export interface ListExperimentsResponse {
  /** Oldest first. */
  experiments: Experiment[];
  /**
   * The settings that shipping has made the home feed's default, as a JSON object. Its models are in
   * `ModelService`.
   */
  defaults: string;
  /** The same for each other feed that has any, by its name. These may include a model and weights. */
  feedDefaults: Partial<Record<string, string>>;
}

/** Asks for all of them. */
export type ListFeedsRequest = Record<string, never>;

/** The feeds that are live. */
export interface ListFeedsResponse {
  /** The built-in ones, and then your own by name. */
  feeds: FeedSummary[];
}

/** A page of follow requests. */
export interface ListFollowRequestsRequest {
  /** Which account. */
  accountId?: string | undefined;
  /** 0 means 20, above 200 means 200. */
  limit?: number | undefined;
  /** `next_cursor` of the page before. */
  cursor?: string | undefined;
  /** Lists the requests that the account has sent, instead of those sent to it. */
  outgoing?: boolean | undefined;
}

/** The waiting requests, in a stable order. */
export interface ListFollowRequestsResponse {
  /** Without those of accounts that are suspended or deleted. */
  requests: PendingFollow[];
  /** Empty at the end, and only there. */
  nextCursor: string;
}

/** A page of followed tags. */
export interface ListFollowedTagsRequest {
  /** Which account. */
  accountId?: string | undefined;
  /** 0 means 20, above 200 means 200. */
  limit?: number | undefined;
  /** `next_cursor` of the page before. */
  cursor?: string | undefined;
}

/** The followed tags, in a stable order. */
export interface ListFollowedTagsResponse {
  /** As `Post.tags` has them. */
  tags: string[];
  /** Empty at the end, and only there. */
  nextCursor: string;
}

/** A page of followers. */
export interface ListFollowersRequest {
  /** Whose followers. */
  accountId?: string | undefined;
  /** 0 means 20, above 200 means 200. */
  limit?: number | undefined;
  /** `next_cursor` of the page before. */
  cursor?: string | undefined;
}

/** The followers, in a stable order. */
export interface ListFollowersResponse {
  /** The caller's own IDs. */
  accountIds: string[];
  /** Empty at the end, and only there. */
  nextCursor: string;
}

/** A page of followed accounts. */
export interface ListFollowingRequest {
  /** Whose followed accounts. */
  accountId?: string | undefined;
  /** 0 means 20, above 200 means 200. */
  limit?: number | undefined;
  /** `next_cursor` of the page before. */
  cursor?: string | undefined;
}

/** The followed accounts, in a stable order. */
export interface ListFollowingResponse {
  /** The caller's own IDs. */
  accountIds: string[];
  /** Empty at the end, and only there. */
  nextCursor: string;
}

/** Asks for the whole day. */
export type ListHealthSamplesRequest = Record<string, never>;

/** The last day's samples. */
export interface ListHealthSamplesResponse {
  /** Oldest first. Between two that are over 75 s apart, no server was running or none could reach the store. */
  samples: HealthSample[];
}

/** A page of a viewer's hidden posts. */
export interface ListHiddenPostsRequest {
  /** Who hid them. */
  viewerId?: string | undefined;
  /** 0 means 20, above 200 means 200. */
  limit?: number | undefined;
  /** `next_cursor` of the page before. */
  cursor?: string | undefined;
}

/** The hidden posts that the viewer may still see. */
export interface ListHiddenPostsResponse {
  /** Newest first. */
  posts: Post[];
  /** Empty at the end, and only there. */
  nextCursor: string;
}

/** The request of `ListModelChanges`. */
export interface ListModelChangesRequest {
  /** 0 means 20, and above 200 means 200. */
  limit?: number | undefined;
  /** Only changes with a `number` below this, for the next page. 0 starts at the newest. */
  before?: number | undefined;
}

/** The response of `ListModelChanges`. */
export interface ListModelChangesResponse {
  /** Newest first. The change numbered 1 is the oldest. */
  changes: ModelChange[];
}

/** The request of `ListModels`. */
export type ListModelsRequest = Record<string, never>;

/** The response of `ListModels`. */
export interface ListModelsResponse {
  /** At most 500. */
  models: Model[];
  /** The version that `RollBackModel` would make live, or empty if there is none. */
  rollbackTo: string;
}

/** A page of muted words. */
export interface ListMutedWordsRequest {
  /** Which account. */
  accountId?: string | undefined;
  /** 0 means 20, above 200 means 200. */
  limit?: number | undefined;
  /** `next_cursor` of the page before. */
  cursor?: string | undefined;
}

/** The muted words, in a stable order. */
export interface ListMutedWordsResponse {
  /** Each with its end. */
  words: MutedWord[];
  /** Empty at the end, and only there. */
  nextCursor: string;
}

/** A page of those whom an account has muted. */
export interface ListMutesRequest {
  /** Which account. */
  accountId?: string | undefined;
  /** 0 means 20, above 200 means 200. */
  limit?: number | undefined;
  /** `next_cursor` of the page before. */
  cursor?: string | undefined;
}

/** Those whom it has muted, in a stable order. */
export interface ListMutesResponse {
  /** The caller's own IDs. */
  accountIds: string[];
  /** Empty at the end, and only there. */
  nextCursor: string;
}

/** A page of a viewer's notifications. */
export interface ListNotificationsRequest {
  /** Whose notifications. */
  viewerId?: string | undefined;
  /** 0 means 20, above 200 means 200. */
  limit?: number | undefined;
  /** `next_cursor` of the page before. */
  cursor?: string | undefined;
}

/** The notifications that still stand, and that the viewer may see. */
export interface ListNotificationsResponse {
  /** Newest first. */
  notifications: Notification[];
  /** Empty at the end, and only there. */
  nextCursor: string;
  /** How many notifications are unread, on all pages. 100 means at least that many. */
  unreadCount: number;
  /** Give it to `MarkNotificationsRead`, which then leaves unread what arrived after the first page was read. */
  readCursor: string;
}

/** A page of a viewer's own reactions. */
export interface ListOwnReactionsRequest {
  /** Who gave them. */
  viewerId?: string | undefined;
  /** Only this kind. Empty lists all kinds, private ones included. */
  kind?: string | undefined;
  /** 0 means 20, above 200 means 200. */
  limit?: number | undefined;
  /** `next_cursor` of the page before. */
  cursor?: string | undefined;
}

/** The viewer's reactions to the posts that they may still see. */
export interface ListOwnReactionsResponse {
  /** Newest first. */
  reactions: OwnReaction[];
  /** Empty at the end, and only there. */
  nextCursor: string;
}

/** A page of an author's posts. */
export interface ListPostsRequest {
  /** Who is looking. Empty for a viewer who is signed out, where the server allows that. */
  viewerId?: string | undefined;
  /** Whose posts. */
  authorId: string;
  /** 0 means 20, above 200 means 200. */
  limit?: number | undefined;
  /** `next_cursor` of the page before. */
  cursor?: string | undefined;
  /** Leaves out replies. */
  excludeReplies?: boolean | undefined;
  /** Leaves out reposts. */
  excludeReposts?: boolean | undefined;
}

/** The author's posts that the viewer may see. */
export interface ListPostsResponse {
  /** Newest first. */
  posts: Post[];
  /** Empty at the end, and only there. */
  nextCursor: string;
}

/** A page of the reactions to a post. */
export interface ListReactionsRequest {
  /** Who is looking. */
  viewerId?: string | undefined;
  /** The post. A repost stands for its original. */
  postId?: Int64 | undefined;
  /** Only this kind. Empty lists all public kinds. */
  kind?: string | undefined;
  /** 0 means 20, above 200 means 200. */
  limit?: number | undefined;
  /** `next_cursor` of the page before. */
  cursor?: string | undefined;
  /** Instead of `post_id`. */
  postExternalId?: string | undefined;
}

/** The public reactions of the accounts that the viewer may see. */
export interface ListReactionsResponse {
  /** Newest first. */
  reactions: Reaction[];
  /** Empty at the end, and only there. */
  nextCursor: string;
}

/** A page of a post's replies. */
export interface ListRepliesRequest {
  /** Who is looking. Empty for a viewer who is signed out, where the server allows that. */
  viewerId?: string | undefined;
  /** The post. */
  postId?: Int64 | undefined;
  /** 0 means 20, above 200 means 200. */
  limit?: number | undefined;
  /** `next_cursor` of the page before. */
  cursor?: string | undefined;
  /** Instead of `post_id`. */
  postExternalId?: string | undefined;
}

/** The replies that the viewer may see. */
export interface ListRepliesResponse {
  /** Oldest first. */
  posts: Post[];
  /** Empty at the end, and only there. */
  nextCursor: string;
}

/** A page of those whom an account sees less of. */
export interface ListShownLessRequest {
  /** Which account. */
  accountId?: string | undefined;
  /** 0 means 20, above 200 means 200. */
  limit?: number | undefined;
  /** `next_cursor` of the page before. */
  cursor?: string | undefined;
}

/** Those whom it sees less of, in a stable order. */
export interface ListShownLessResponse {
  /** The caller's own IDs. */
  accountIds: string[];
  /** Empty at the end, and only there. */
  nextCursor: string;
}

/** Whom to follow. */
export interface ListSuggestedAccountsRequest {
  /** For whom. */
  accountId?: string | undefined;
  /** 0 means 20, above 200 means 200. */
  limit?: number | undefined;
}

/** The whole list: it has no further pages. */
export interface ListSuggestedAccountsResponse {
  /** Best first. */
  accounts: SuggestedAccount[];
}

/** A page of the transcoder's work. */
export interface ListWaitingVideosRequest {
  /** 0 means 20, above 200 means 200. */
  limit?: number | undefined;
  /** `next_cursor` of the page before. */
  cursor?: string | undefined;
}

/** Videos stay listed until `FinishVideo`. */
export interface ListWaitingVideosResponse {
  /** Oldest first. */
  videos: WaitingVideo[];
  /** Empty at the end, and only there. */
  nextCursor: string;
}

/** What a viewer has seen. */
export interface MarkNotificationsReadRequest {
  /** Whose notifications. */
  viewerId?: string | undefined;
  /** `read_cursor` of the list that the viewer saw. If it is empty, all that have arrived are marked. */
  readCursor?: string | undefined;
}

/** No later request counts them as unread. */
export type MarkNotificationsReadResponse = Record<string, never>;

/** An image or video of a post. */
export interface Media {
  /** Which of the two. */
  kind: MediaKind;
  /**
   * An image's are `small`, `medium` and `large`, and a caller's own URL is `original`. Empty until it is ready,
   * and meanwhile only its author sees the post.
   */
  renditions: Rendition[];
  /** Plain text for those who can't see it. */
  description: string;
  /** Set while it is not ready, for `GetUpload`. */
  uploadId: string;
}

/** One metric of one variant. */
export interface MetricResult {
  /** As `primary_metric` would name it. */
  name: string;
  /** As measured, with nothing capped or adjusted. Unset while there is nothing to divide by. */
  value?: Float;
  /** Unset for the control, and while either has no value. */
  effect?: Effect;
  /** The effect as it stood at earlier times, oldest first, ending with `effect`. */
  history: Effect[];
  /** What `effect` says. Only the primary metric's decides the experiment. */
  verdict: Verdict;
  /** What the metric measures, in a sentence. */
  description: string;
  /**
   * The most that one viewer counts for in `effect`, which is the same in all variants. Unset if nobody is above
   * it.
   */
  cap?: Float;
  /** The share of the effect's variance that capping and adjusting removed. */
  varianceRemoved: Float;
}

/** A version, which never changes. */
export interface Model {
  /** What responses carry as `model_version`. */
  name: string;
  /** Whether it ranks feeds. */
  live: boolean;
  /** Whether it is in shadow. */
  shadow: boolean;
  /** The weight of each head. */
  weights: Partial<Record<string, Float>>;
  /** The type of each feature that it reads. */
  features: Partial<Record<string, string>>;
  /** The end of its training data. Unset if that is not known. */
  trainedUntil?: string;
  /** What its maker recorded about the training, as a JSON object. */
  facts: string;
  /** Its latest evaluation, or empty: the JSON object of `homefeed evaluate --json`, with each feed under `served`. */
  evaluation: string;
  /** Why its manifest can't be read, or empty. */
  fault: string;
}

/** One change to the registry. */
export interface ModelChange {
  /** Counts from 1. */
  number: number;
  /** When it was made. */
  time: string;
  /** Who made it, by their own account. */
  actor: string;
  /**
   * `add`, `promote`, `rollback`, `remove`, `shadow` or `end_shadow`; or `keep`, if a scheduled run promoted
   * nothing.
   */
  action: string;
  /** The version concerned: for a rollback, the one that became live. */
  name: string;
  /** Why the schedule did it, in a sentence. Empty for other changes. */
  reason: string;
}

/** One account mutes another. */
export interface MuteRequest {
  /** Who mutes. */
  accountId?: string | undefined;
  /** Who is muted. */
  targetId: string;
}

/** It is durable and in force. */
export type MuteResponse = Record<string, never>;

/** A word to mute. */
export interface MuteWordRequest {
  /** Whose feeds. */
  accountId?: string | undefined;
  /** A word or a phrase, which also mutes its hashtag; or a #tag, which mutes only the posts with that tag. */
  word: string;
  /** When the mute ends. Never, if it is unset. */
  expireTime?: string | undefined;
}

/** It is durable and in force. */
export type MuteWordResponse = Record<string, never>;

/** A word, a phrase or a #tag that is muted. */
export interface MutedWord {
  /** As it was last given. */
  word: string;
  /** When the mute ends; unset if never. */
  expireTime?: string;
}

/** An image or video for a new post. */
export interface NewMedia {
  /** An upload of the post's author, finished or not. */
  uploadId?: string | undefined;
  /** Instead of `upload_id`: an http or https URL that the caller serves. homefeed never fetches it. */
  url?: string | undefined;
  /** With `url`, unless its ending tells. */
  kind?: MediaKind | undefined;
  /** Plain text for those who can't see it, of up to 5,000 characters. */
  description?: string | undefined;
  /** With `url`, in pixels, if known. */
  width?: number | undefined;
  /** With `url`, in pixels, if known. */
  height?: number | undefined;
}

/** What to do about an experiment. */
export interface NextStep {
  /** Which call to make, if any. */
  advice: Advice;
  /** The variant to ship or stop. */
  variant: string;
  /** In plain words. */
  text: string;
}

/** One line of a viewer's list, as in "Ann, Ben and 12 others liked your post". */
export interface Notification {
  /** Stays the same as the notification gains and loses actors. */
  notificationId: string;
  /** What the actors did. */
  kind: NotificationKind;
  /** For a reaction, its kind, such as `like`. */
  reactionKind: string;
  /** As the viewer sees it. Unset for a follow, a request and an approval. */
  post?: Post;
  /** The latest actors, newest first: at most 5. */
  actorIds: string[];
  /** Their profiles, in the same order. */
  actors: Profile[];
  /** How many actors there are, with those in `actor_ids`. */
  actorCount: number;
  /** When the latest of their acts arrived. */
  time: string;
  /** Whether it has an actor who came after the viewer last marked it as read. */
  unread: boolean;
}

/** One act, of which one account is notified. */
export interface NotificationEvent {
  /** The same whenever this event is sent, so that a backend can drop repeats. */
  eventId: string;
  /** Who is notified. */
  viewerId: string;
  /** The notification that it is part of in their list, by which pushes can replace each other. */
  notificationId: string;
  /** What the actor did. */
  kind: NotificationKind;
  /** For a reaction, its kind, such as `like`. */
  reactionKind: string;
  /** The post of that notification, which the viewer may see. 0 for a follow, a request and an approval. */
  postId: Int64;
  /** Who did it. */
  actorId: string;
  /** Their profile. */
  actor: Profile;
  /** When it arrived. */
  time: string;
  /** The caller's own ID of the post, if it gave one. */
  postExternalId: string;
  /** The first 500 characters of the post's text. */
  postText: string;
}

/** A reaction that the viewer gave. */
export interface OwnReaction {
  /** The post, as the viewer sees it. */
  post: Post;
  /** Its kind. */
  kind: string;
  /** When it was given, to the millisecond. */
  createTime: string;
  /** Whether nobody else is shown it. */
  isPrivate: boolean;
}

/** A follow request that waits for its answer. */
export interface PendingFollow {
  /** The other account: who asked or, of an outgoing request, who was asked. */
  accountId: string;
  /** That account's profile. */
  profile: Profile;
  /** When it was asked; unset if an import file did not say. */
  createTime?: string;
}

/** An experiment file, and the effect to look for. */
export interface PlanExperimentRequest {
  /** The file's text. It is checked as `ApplyExperiment` checks it. */
  toml?: string | undefined;
  /** The change in the primary metric, as a share of its value. 0 means 0.05. */
  lift?: Float | undefined;
  /** The share of active accounts that read the experiment's feed and are eligible. 0 means 1. */
  reach?: Float | undefined;
  /**
   * The primary metric's standard deviation over viewers, divided by its mean. 0 means that it is measured from the
   * history.
   */
  variation?: Float | undefined;
}

/** What the experiment would take. Nothing has started. */
export interface PlanExperimentResponse {
  /** As it would stand. */
  experiment: Experiment;
  /** The plan in plain words, or why there is none. */
  explanation: string;
  /** How many viewers it takes, in all variants together. Unset if the history can't say. */
  viewers?: number;
  /** How long it takes, and at least `min_days`. Unset if the history can't say, or if it is over a year. */
  days?: Float;
  /** The lift that it was planned for. */
  lift: Float;
  /** The chance of a verdict by then, if the lift is real. */
  power: Float;
  /** The length of the recent history on which the experiment was rehearsed. */
  rehearsedDays: Float;
  /** How many viewers it would have had in that time. */
  rehearsedViewers: number;
  /** The smallest lift that it would have found in that time. */
  detectableLift?: Float;
}

/**
 * A post as one viewer sees it. The external ID of another post is empty if that has none, or the viewer may not
 * see it.
 */
export interface Post {
  /** Grows with `create_time`. */
  postId: Int64;
  /** The account that wrote it. */
  authorId: string;
  /** Plain text, exactly as it was given. */
  text: string;
  /** When it was written, to the millisecond. */
  createTime: string;
  /** Who may see it. */
  audience: Audience;
  /** The caller's own ID, if it gave one. */
  externalId: string;
  /** The caller's own JSON, exactly as it was given. */
  attributes: string;
  /** Accounts that like it now. */
  likeCount: Int64;
  /** Direct replies that have not been deleted. */
  replyCount: Int64;
  /** Reposts that have not been undone. */
  repostCount: Int64;
  /** The post that it replies to, or 0. */
  replyToPostId: Int64;
  /** The post that it reposts, or 0. */
  repostOfPostId: Int64;
  /** When it was last edited; unset if never. */
  updateTime?: string;
  /** Whether the viewer likes it. */
  viewerLiked: boolean;
  /** Whether the viewer has reposted it. */
  viewerReposted: boolean;
  /** The viewer's repost of it, or 0. Delete that post to undo the repost. */
  viewerRepostId: Int64;
  /** Its images and videos, in the order given. */
  media: Media[];
  /** The author's profile; unset if they have none. */
  author?: Profile;
  /** The page or group that it was made in, if any. */
  placeId: string;
  /** That page's or group's profile; unset without a `place_id`. */
  place?: Profile;
  /** Its language as a BCP 47 tag, if the caller gave one. */
  language: string;
  /** The caller's tags and then the hashtags of the text: each once, in lower case and without its #. */
  tags: string[];
  /**
   * How many accounts give it each public kind of reaction, `like` among them. A kind that nobody gives is left
   * out.
   */
  reactionCounts: Partial<Record<string, Int64>>;
  /** The kinds of reaction that the viewer gives it, private ones included, in alphabetical order. */
  viewerReactions: string[];
  /** The external ID of `reply_to_post_id`. */
  replyToExternalId: string;
  /** For a reply, the post that began its thread; otherwise 0. */
  rootPostId: Int64;
  /** The external ID of `root_post_id`. */
  rootExternalId: string;
  /** The external ID of `repost_of_post_id`. */
  repostOfExternalId: string;
  /** For a repost, its original; otherwise unset. */
  repostedPost?: Post;
  /** The post that it quotes, or 0. */
  quoteOfPostId: Int64;
  /** The external ID of `quote_of_post_id`. */
  quoteOfExternalId: string;
  /** The post that it quotes; unset if the viewer may not see that. A quoted post has no `quoted_post` of its own. */
  quotedPost?: Post;
  /** The external ID of `viewer_repost_id`. */
  viewerRepostExternalId: string;
  /**
   * Only in a thread: this marks a post that is gone or kept from the viewer, and has nothing else but its
   * `post_id` and the `create_time` that this ID holds.
   */
  unavailable: boolean;
}

/** A feed's file, and a viewer to try it on. */
export interface PreviewFeedRequest {
  /** Whose feed. */
  viewerId?: string | undefined;
  /** As in `ApplyFeedRequest`. */
  toml?: string | undefined;
  /** 0 means 20, above 200 means 200. */
  limit?: number | undefined;
  /** As in `GetFeedRequest`. */
  tags?: readonly string[] | undefined;
  /** As in `GetFeedRequest`. */
  context?: Partial<Record<string, string>> | undefined;
}

/** What the viewer would get if the file were applied now. */
export interface PreviewFeedResponse {
  /** The feed that the file defines. */
  name: string;
  /** The page has no cursor, since no session was stored. */
  firstPage: InspectFeedResponse;
  /** The feed would go on after this page. */
  hasMore: boolean;
}

/** A running process. */
export interface Process {
  /** Its host and process ID. */
  name: string;
  /** Of `server`, `worker` and `ranker`. */
  roles: string[];
  /** Since it began. */
  uptimeSeconds: Float;
  /** Since it last reported, which it does every 2 s. */
  silentSeconds: Float;
}

/** What an app shows of an account. */
export interface Profile {
  /** What it is. */
  kind: AccountKind;
  /** Plain text. */
  displayName: string;
  /** An http or https URL. */
  avatarUrl: string;
  /**
   * Its posts are for its followers alone. A viewer can't follow it by themselves, and asks with `RequestFollow`. A
   * protected group is closed: the posts in it are for its current members.
   */
  protected: boolean;
}

/** The same for every viewer, so they include what a viewer may not see. */
export interface ProfileCounts {
  /** Posts and replies that it wrote or that were made in it, without reposts and those for their author alone. */
  posts: Int64;
  /** Accounts that follow it: of a group, its members. */
  followers: Int64;
  /** Accounts that it follows. */
  following: Int64;
}

/** An account as one viewer sees it. */
export interface ProfileView {
  /** The caller's own ID. */
  accountId: string;
  /** Its profile. */
  profile: Profile;
  /** Whether `RequestFollow` waits for its answer. */
  approvesFollowers: boolean;
  /** How the two are tied. There are no ties to oneself, or for a viewer who is signed out. */
  relationship: Relationship;
  /** Unset if the viewer blocks it, and in a batch that did not ask for them. */
  counts?: ProfileCounts;
}

/** The request of `PromoteModel`. */
export interface PromoteModelRequest {
  /** The version. */
  name: string;
  /** Who is doing this, for the history. */
  actor?: string | undefined;
  /** If set, the call is `FAILED_PRECONDITION` unless this version is the live one. */
  expectedLive?: string | undefined;
}

/** The response of `PromoteModel`. */
export interface PromoteModelResponse {
  /** The version that is live now. */
  live: string;
}

/**
 * One version of a post of the caller's own database. Its author, time, parent and original are those of the first
 * version that is stored; the rest is replaced whole.
 */
export interface PutPostRequest {
  /** The caller's own ID, unique among all posts. */
  externalId: string;
  /** Any number from 0 that rises with every change of the post, such as a counter or the time of the change. */
  version?: Int64 | number | undefined;
  /** Who wrote it. */
  authorId?: string | undefined;
  /** When it was written. Now, if it is unset or in the future. */
  createTime?: string | undefined;
  /** Whether it is deleted in this version. A deletion that has no `audience` keeps that of the other versions. */
  deleted?: boolean | undefined;
  /** May be empty. */
  text?: string | undefined;
  /** Public unless set. */
  audience?: Audience | undefined;
  /** Any JSON text. homefeed stores it and hands it back. */
  attributes?: string | undefined;
  /** Makes it a reply. */
  replyToPostId?: Int64 | undefined;
  /** Instead of `reply_to_post_id`. If that post has not arrived yet, the reply waits for it. */
  replyToExternalId?: string | undefined;
  /** Makes it a repost. */
  repostOfPostId?: Int64 | undefined;
  /** Instead of `repost_of_post_id`. If that post has not arrived yet, the repost waits for it. */
  repostOfExternalId?: string | undefined;
  /** Up to 10 images and videos. */
  media?: readonly NewMedia[] | undefined;
  /** The page or group that it is in. One that `UpdateAccount` has not described yet counts as a closed group. */
  placeId?: string | undefined;
  /** Its language as a BCP 47 tag, such as `en` or `pt-BR`. May be empty. */
  language?: string | undefined;
  /** Up to 100 tags besides the hashtags of the text, each with or without its #. */
  tags?: readonly string[] | undefined;
  /** Makes it a quote. A quote may also be a reply, but not a repost. */
  quoteOfPostId?: Int64 | undefined;
  /** Instead of `quote_of_post_id`. If that post has not arrived yet, this one is shown without it until it does. */
  quoteOfExternalId?: string | undefined;
  /** As in `CreatePostRequest`. */
  mentionIds?: readonly string[] | undefined;
  /** The caller's own vector of the text, in place of the text model's. */
  textVector?: TextVector | undefined;
}

/** What became of a version. */
export interface PutPostResponse {
  /** The post as it now stands, as its author sees it. Unset while it waits for another, and if it was erased. */
  post?: Post;
  /** False if this version or a higher one had arrived before, or if the post's author was erased. */
  applied: boolean;
}

/** A reaction to give. */
export interface ReactRequest {
  /** Who reacts. */
  viewerId?: string | undefined;
  /** The post. A repost stands for its original. */
  postId?: Int64 | undefined;
  /** A short word, such as `like` or `bookmark`, or one emoji. */
  kind: string;
  /** Instead of `post_id`. */
  postExternalId?: string | undefined;
  /** The response that showed the post, if a feed did. */
  requestId?: string | undefined;
}

/** The reaction is stored. */
export interface ReactResponse {
  /**
   * The post as the viewer sees it, with the reaction. Unset if the viewer may not see it, or the caller may not
   * read.
   */
  post?: Post;
}

/** One account's reaction of one kind. */
export interface Reaction {
  /** Who gave it. */
  accountId: string;
  /** Its kind. */
  kind: string;
  /** That account's profile. */
  account: Profile;
  /** When it was given, to the millisecond. */
  createTime: string;
}

/** A batch of events, of any viewers. */
export interface RecordEventsRequest {
  /** Applied in this order. */
  events?: readonly Event[] | undefined;
}

/** Every event is kept, except these. */
export interface RecordEventsResponse {
  /** In the order of `events`. */
  refused: RefusedEvent[];
}

/** An event that was not kept. */
export interface RefusedEvent {
  /** Its place in `events`, from 0. */
  index: number;
  /** Its ID. */
  eventId: string;
  /** The field at fault, and what is wrong with it. */
  cause: string;
}

/** An account to reinstate. */
export interface ReinstateAccountRequest {
  /** The account. */
  accountId: string;
}

/** It is durable and in force. */
export type ReinstateAccountResponse = Record<string, never>;

/** How a viewer and another account are tied. It never says whether that account blocks or mutes the viewer. */
export interface Relationship {
  /** Whether the viewer follows the account. */
  outgoing: FollowState;
  /** Whether the account follows the viewer. */
  incoming: FollowState;
  /** Whether the viewer blocks it. */
  blocking: boolean;
  /** Whether the viewer mutes it. */
  muting: boolean;
}

/** A feed to remove. */
export interface RemoveFeedRequest {
  /** The feed. */
  name: string;
}

/** It is durable, and in force on this server. */
export type RemoveFeedResponse = Record<string, never>;

/** A follower to remove. */
export interface RemoveFollowerRequest {
  /** Who is followed. */
  accountId?: string | undefined;
  /** The follower. */
  targetId: string;
}

/** No later request shows them what is for followers. */
export type RemoveFollowerResponse = Record<string, never>;

/** The request of `RemoveModel`. */
export interface RemoveModelRequest {
  /** The version. */
  name: string;
  /** Who is doing this, for the history. */
  actor?: string | undefined;
}

/** The response of `RemoveModel`. */
export type RemoveModelResponse = Record<string, never>;

/** One file of an image or video. */
export interface Rendition {
  /** Tells it from the others. */
  name: string;
  /** Signed and expiring unless the post is for everyone. Read the post again for a new one. */
  url: string;
  /** Empty if unknown. */
  contentType: string;
  /** In pixels; 0 if unknown. */
  width: number;
  /** In pixels; 0 if unknown. */
  height: number;
}

/**
 * Viewers' totals over the experiment so far. Each replaces the viewer's earlier one, and a viewer without one
 * counts as 0.
 */
export interface ReportViewerMetricRequest {
  /** The experiment. */
  name: string;
  /** Lower-case letters, digits and underscores. Reports call it `reported_<metric>`. */
  metric: string;
  /** By viewer ID, up to 10,000 in a call. */
  values?: Partial<Record<string, Float>> | undefined;
}

/** The values are stored. */
export type ReportViewerMetricResponse = Record<string, never>;

/** One account asks to follow another. */
export interface RequestFollowRequest {
  /** Who asks. */
  accountId?: string | undefined;
  /** Who is asked. */
  targetId: string;
}

/** It is durable and in force. */
export interface RequestFollowResponse {
  /** FOLLOW_STATE_REQUESTED or FOLLOW_STATE_FOLLOWING. */
  state: FollowState;
}

/** A post to restore. */
export interface RestorePostRequest {
  /** The post. */
  postId?: Int64 | undefined;
  /** Instead of `post_id`. */
  postExternalId?: string | undefined;
}

/** It is durable and in force. */
export type RestorePostResponse = Record<string, never>;

/** Which dead letters to deliver again. */
export interface RetryDeadLettersRequest {
  /** None means all. One that is not a dead letter is NOT_FOUND, and then none is retried. */
  postIds?: readonly Int64[] | undefined;
  /** More of them, by the caller's IDs. */
  postExternalIds?: readonly string[] | undefined;
}

/** What was done. */
export interface RetryDeadLettersResponse {
  /** How many were queued. */
  retried: Int64;
}

/** The request of `RollBackModel`. */
export interface RollBackModelRequest {
  /** Who is doing this, for the history. */
  actor?: string | undefined;
  /**
   * If set, the call is `FAILED_PRECONDITION` unless this version is the live one. Repeating it then undoes no
   * more.
   */
  expectedLive?: string | undefined;
  /** If set, the call is `FAILED_PRECONDITION` unless this is the version that it would make live. */
  expectedRollbackTo?: string | undefined;
}

/** The response of `RollBackModel`. */
export interface RollBackModelResponse {
  /** The version that is live now. */
  live: string;
}

/** One run of the training schedule. */
export interface ScheduledRun {
  /** Counts from 1. */
  number: number;
  /** When it began. */
  startTime: string;
  /** Unset while it is under way. */
  endTime?: string;
  /**
   * `training`, `won` or `experiment` while it is under way, and then `promoted`, `kept`, `failed` or
   * `interrupted`.
   */
  outcome: string;
  /** The version that it made, or empty. It may have been removed since. */
  version: string;
  /** Why, in a sentence. */
  reason: string;
}

/** What a post's score is made of. */
export interface ScoreExplanation {
  /** The version that scored. */
  modelVersion: string;
  /** The sum over the heads of prediction times weight. */
  score: Float;
  /** What each head predicts. */
  heads: HeadPrediction[];
  /** The ten features that moved the score most, the largest move first. */
  features: FeatureEffect[];
  /** The score before any feature moved it. With the effects of all features, listed or not, it adds up to `score`. */
  baseScore: Float;
  /** Whether features that should exist could not be read. */
  featuresMissing: boolean;
}

/** The primary metric among the viewers whose first exposure had one value of a `context` key. */
export interface SegmentResult {
  /** One of the keys in the file's `breakdowns`. */
  key: string;
  /** Empty for the viewers who had any other value, or none. */
  value: string;
  /** How many of the variant's viewers are in it. */
  viewers: number;
  /** How many of the control's are. */
  controlViewers: number;
  /** It has no `history`. The intervals of all segments and variants hold together. */
  metric: MetricResult;
}

/** A viewer's languages. */
export interface SetLanguagesRequest {
  /** Whose feeds. */
  accountId?: string | undefined;
  /** BCP 47 tags, which replace the saved ones. None means every language. */
  languages?: readonly string[] | undefined;
}

/** The choice is durable and in force. */
export type SetLanguagesResponse = Record<string, never>;

/** A viewer's choice. */
export interface SetRecommendationsRequest {
  /** Whose feed. */
  accountId?: string | undefined;
  /** Whether it has recommendations. */
  recommendations?: boolean | undefined;
}

/** The choice is durable and in force. */
export type SetRecommendationsResponse = Record<string, never>;

/** A viewer's choice about replies. */
export interface SetReplyFilterRequest {
  /** Whose feeds. */
  accountId?: string | undefined;
  /** Leaves out a reply unless it answers the viewer, an account that they follow, or its own author. */
  hideRepliesToUnfollowed?: boolean | undefined;
}

/** The choice is durable and in force. */
export type SetReplyFilterResponse = Record<string, never>;

/** What to make the default. */
export interface ShipExperimentRequest {
  /** The experiment, running or ended. */
  name: string;
  /** Shipping the control undoes the shipping of another variant. */
  variant?: string | undefined;
  /** Ships it even though it was stopped. */
  force?: boolean | undefined;
  /** If set, the call is `FAILED_PRECONDITION` unless the experiment has this `revision`. */
  expectedRevision?: number | undefined;
  /** If set, a call that would promote a version is `FAILED_PRECONDITION` unless this one is live. */
  expectedLive?: string | undefined;
}

/** It is the default. */
export interface ShipExperimentResponse {
  /** As it now stands. */
  experiment: Experiment;
}

/** A wish to see less of an account. */
export interface ShowLessRequest {
  /** Whose feed. */
  accountId?: string | undefined;
  /** Whose posts. */
  targetId: string;
}

/** It is durable and in force. */
export type ShowLessResponse = Record<string, never>;

/** Whether exposures match the percentages. If they don't, some were lost, and no verdict is given. */
export interface SplitCheck {
  /** False if `p_value` is below 0.001. */
  passed: boolean;
  /** Valid however often it is looked at. */
  pValue: Float;
  /** Oldest first. */
  periods: SplitPeriod[];
}

/** A stretch of time in which the variants' shares stayed the same. */
export interface SplitPeriod {
  /** When it began. */
  startTime: string;
  /** How many of each variant were exposed in it. */
  viewers: Partial<Record<string, number>>;
  /** The share of them that each variant should have. */
  expectedShares: Partial<Record<string, Float>>;
}

/** The request of `StartShadow`. */
export interface StartShadowRequest {
  /** The version. */
  name?: string | undefined;
  /** The share of ranked sessions that it scores, up to 1. 0 means 0.1. */
  sample?: Float | undefined;
  /** Who is doing this, for the history. */
  actor?: string | undefined;
}

/** The response of `StartShadow`. */
export interface StartShadowResponse {
  /** The share in use. */
  sample: Float;
}

/** What to stop. */
export interface StopExperimentRequest {
  /** The experiment. */
  name: string;
  /** Only this variant. The experiment ends with its control, or with the last of the others. */
  variant?: string | undefined;
  /** For the record. */
  reason?: string | undefined;
  /** If set, the call is `FAILED_PRECONDITION` unless the experiment has this `revision`. */
  expectedRevision?: number | undefined;
}

/** It has stopped. */
export interface StopExperimentResponse {
  /** As it now stands. */
  experiment: Experiment;
}

/** Where to begin, and for which accounts. */
export interface StreamNotificationsRequest {
  /**
   * The last `cursor` that the backend has dealt with, which is good for 7 days. If it is empty, the stream begins
   * now.
   */
  cursor?: string | undefined;
  /** Which of `shard_count` shares of the accounts to stream, from 0. */
  shard?: number | undefined;
  /** Among how many streams the accounts are shared out: at most 64, and 0 means 1. */
  shardCount?: number | undefined;
}

/** The next events. The first response comes at once, and one comes at least every minute, even with no events. */
export interface StreamNotificationsResponse {
  /** Oldest first, without those that have been taken away. */
  events: NotificationEvent[];
  /** Resumes after these events. */
  cursor: string;
}

/** An account to follow. */
export interface SuggestedAccount {
  /** Its ID. */
  accountId: string;
  /** Why its posts would be recommended: ENGAGED_AUTHOR, FOLLOWED_BY_FOLLOWED, CO_ENGAGED, POPULAR or NEWEST. */
  reason: RecommendationReason;
  /** Its name and picture. */
  profile: Profile;
}

/** An account to suspend. */
export interface SuspendAccountRequest {
  /** The account. */
  accountId: string;
}

/** It is durable and in force. */
export type SuspendAccountResponse = Record<string, never>;

/** A post to take down. */
export interface TakeDownPostRequest {
  /** The post. */
  postId?: Int64 | undefined;
  /** Instead of `post_id`. */
  postExternalId?: string | undefined;
}

/** It is durable and in force. */
export type TakeDownPostResponse = Record<string, never>;

/**
 * What a post's text means, as an embedding model puts it. Ranking compares it with the posts that a viewer engaged
 * with. Only a backend may send one, and no call returns it.
 */
export interface TextVector {
  /** Up to 8,192 finite numbers, not all zero. */
  values?: readonly Float[] | undefined;
  /** The model that made it. Vectors are compared only if they have the same model and as many values. */
  model?: string | undefined;
}

/** A reply at its place in a thread. */
export interface ThreadReply {
  /** The reply, or a marker that is `unavailable` if it is gone and has a reply below it that the viewer may see. */
  post: Post;
  /** 1 for a direct reply to the post that was asked for. Its parent is the last reply before it of a lower depth. */
  depth: number;
  /** It is at the request's `depth`, and has replies that the viewer may see. Ask for its own thread to get them. */
  hasDeeperReplies: boolean;
}

/** A post, and the feed request in which to look for it. */
export interface TracePostRequest {
  /** Whose feed. */
  viewerId?: string | undefined;
  /** The post. A repost stands for its original. */
  postId?: Int64 | undefined;
  /** Instead of `post_id`. */
  postExternalId?: string | undefined;
  /** As in `GetFeedRequest`. */
  excludeReplies?: boolean | undefined;
  /** As in `GetFeedRequest`. */
  excludeReposts?: boolean | undefined;
  /** As in `GetFeedRequest`. */
  excludeRecommendations?: boolean | undefined;
  /** As in `GetFeedRequest`. */
  context?: Partial<Record<string, string>> | undefined;
  /** As in `GetFeedRequest`. */
  languages?: readonly string[] | undefined;
  /** As in `GetFeedRequest`. */
  feed?: string | undefined;
  /** As in `GetFeedRequest`. */
  tags?: readonly string[] | undefined;
  /** As in `GetFeedRequest`. */
  aboutPostId?: Int64 | undefined;
  /** As in `GetFeedRequest`. */
  aboutPostExternalId?: string | undefined;
}

/** What became of the post. */
export interface TracePostResponse {
  /** Whether a session that is paged to its end shows it. A followed post that a stage stops may still come later. */
  shown: boolean;
  /** The stage that stopped it. */
  stage: Stage;
  /** Why, in plain words. */
  cause: string;
  /**
   * Its place among the items of a session that begins now, from 1. 0 if it is not shown, or is not among the first
   * 5,000 entries.
   */
  position: number;
  /** The name of the source, filter or mixing rule that decided it, if one did. */
  rule: string;
}

/** A hashtag that at least three accounts have used. */
export interface TrendingHashtag {
  /** Without the `#`, as its latest post spells it. */
  hashtag: string;
  /** Distinct accounts that used it in the last hour. */
  accounts: number;
  /** How many do in a usual hour. */
  usualAccounts: number;
  /** Its latest posts, by different accounts. */
  postIds: Int64[];
  /** One for each of `post_ids`, and empty for a post that has none. */
  postExternalIds: string[];
}

/** A hashtag whose bar to lift. */
export interface UnbarHashtagRequest {
  /** With or without its `#`. */
  hashtag: string;
}

/** It is durable and in force. */
export type UnbarHashtagResponse = Record<string, never>;

/** One account unblocks another. */
export interface UnblockRequest {
  /** Who unblocks. */
  accountId?: string | undefined;
  /** Who is unblocked. */
  targetId: string;
}

/** It is durable and in force. */
export type UnblockResponse = Record<string, never>;

/** A wish to see less of an account, taken back. */
export interface UndoShowLessRequest {
  /** Whose feed. */
  accountId?: string | undefined;
  /** Whose posts. */
  targetId: string;
}

/** It is durable and in force. */
export type UndoShowLessResponse = Record<string, never>;

/** One account unfollows another. */
export interface UnfollowRequest {
  /** Who unfollows. */
  accountId?: string | undefined;
  /** Who is unfollowed. */
  targetId: string;
}

/** It is durable and in force. */
export type UnfollowResponse = Record<string, never>;

/** A tag to stop following. */
export interface UnfollowTagRequest {
  /** Whose feeds. */
  accountId?: string | undefined;
  /** With or without its #. */
  tag: string;
}

/** It is durable and in force. */
export type UnfollowTagResponse = Record<string, never>;

/** One account unmutes another. */
export interface UnmuteRequest {
  /** Who unmutes. */
  accountId?: string | undefined;
  /** Who is unmuted. */
  targetId: string;
}

/** It is durable and in force. */
export type UnmuteResponse = Record<string, never>;

/** A word to unmute. */
export interface UnmuteWordRequest {
  /** Whose feeds. */
  accountId?: string | undefined;
  /** As it was muted, in any case. */
  word: string;
}

/** It is durable and in force. */
export type UnmuteWordResponse = Record<string, never>;

/** A reaction to take back. */
export interface UnreactRequest {
  /** Who gave it. */
  viewerId?: string | undefined;
  /** The post. A repost stands for its original. */
  postId?: Int64 | undefined;
  /** Its kind. */
  kind: string;
  /** Instead of `post_id`. */
  postExternalId?: string | undefined;
}

/** No later request shows the reaction. */
export interface UnreactResponse {
  /**
   * The post as the viewer sees it, without the reaction. Unset if the viewer may not see it, or the caller may not
   * read.
   */
  post?: Post;
}

/** A change of profile. */
export interface UpdateAccountRequest {
  /** Whose. */
  accountId?: string | undefined;
  /** The new kind. */
  kind?: AccountKind | undefined;
  /** The new name. */
  displayName?: string | undefined;
  /** The new picture; empty removes it. */
  avatarUrl?: string | undefined;
  /** See `Profile.protected`. */
  protected?: boolean | undefined;
}

/** The change is durable and in force. */
export interface UpdateAccountResponse {
  /** As it now stands. */
  profile: Profile;
}

/** An edit. */
export interface UpdatePostRequest {
  /** Must be the post's author. */
  authorId?: string | undefined;
  /** The post. */
  postId?: Int64 | undefined;
  /** The new text. */
  text?: string | undefined;
  /** The new audience. */
  audience?: Audience | undefined;
  /** The new JSON; empty removes it. */
  attributes?: string | undefined;
  /** Instead of `post_id`. */
  postExternalId?: string | undefined;
  /** New descriptions: one for each of the post's images and videos, in order. None leaves them as they are. */
  mediaDescriptions?: readonly string[] | undefined;
  /** The new language; empty removes it. */
  language?: string | undefined;
  /** Replaces the caller's tags. None leaves them as they are. The hashtags always follow the text. */
  tags?: readonly string[] | undefined;
  /** Removes all of the caller's tags. */
  clearTags?: boolean | undefined;
  /** Replaces the `mention_ids`. None leaves them as they are. */
  mentionIds?: readonly string[] | undefined;
  /** Removes all of the `mention_ids`. */
  clearMentionIds?: boolean | undefined;
  /** The caller's new vector; one without values removes it. A new `text` without this removes it too. */
  textVector?: TextVector | undefined;
}

/** The edited post. */
export interface UpdatePostResponse {
  /** As its author sees it. */
  post: Post;
}

/** A file on its way to a post. */
export interface Upload {
  /** Names it in other calls. */
  uploadId: string;
  /** Follows from the content type that was announced. */
  kind: MediaKind;
  /** How far it is. */
  state: UploadState;
  /** Why it failed. */
  failure: string;
  /** Its post, from a moment after that was created; otherwise 0. */
  postId: Int64;
  /** As announced. */
  sizeBytes: Int64;
  /** What the file really is, once it has been checked. */
  contentType: string;
  /** The external ID of `post_id`. */
  postExternalId: string;
}

/** One arm of an experiment. */
export interface Variant {
  /** What `assignments` call it. */
  name: string;
  /** Of all viewers, now or when the experiment ended. */
  percent: Float;
  /** What it sets, as a JSON object. A pinned version is included. */
  settings: string;
  /** Why it was stopped, or empty. */
  stopReason: string;
}

/** What followed in one variant. */
export interface VariantResult {
  /** The variant. */
  name: string;
  /** How many were exposed. */
  viewers: number;
  /** How many they began. */
  sessions: number;
  /** Of pages, inside the server. */
  latencyP99Ms: Float;
  /** On the primary metric. */
  verdict: Verdict;
  /** The verdict and its grounds, in plain words. */
  explanation: string;
  /**
   * While not known: roughly how many more viewers the experiment needs. Unset if more viewers are not what is
   * lacking.
   */
  moreViewersNeeded?: number;
  /** The primary metric comes first. */
  metrics: MetricResult[];
  /** How many viewers began a session with a page that had no posts. */
  emptyPageViewers: number;
  /** What to know before acting on the verdict, each in plain words. */
  warnings: string[];
  /** In the order of the file's `breakdowns`. The control has none. */
  segments: SegmentResult[];
}

/** One result of transcoding. */
export interface VideoRendition {
  /** Such as `720p` or `poster`. */
  name?: string | undefined;
  /** From `CreateVideoFile`. */
  file?: string | undefined;
  /** Instead of `file`: a URL that the transcoder serves, which homefeed can't sign or take away. */
  url?: string | undefined;
  /** With `url`. */
  contentType?: string | undefined;
  /** In pixels. */
  width?: number | undefined;
  /** In pixels. */
  height?: number | undefined;
}

/** A video to transcode. */
export interface WaitingVideo {
  /** Its upload. */
  upload: Upload;
  /** Fetches the original, for 30 minutes. Only its first bytes have been checked. */
  sourceUrl: string;
}

/** A feed to watch. After a reconnect, send the same again. */
export interface WatchFeedRequest {
  /** Whose feed. */
  viewerId?: string | undefined;
  /** Count entries above this ID, such as a page's `next_since_id`. 0 counts from now. */
  sinceId?: Int64 | undefined;
  /** As in `GetFeedRequest`. Set these as you do when you fetch the posts. */
  excludeReplies?: boolean | undefined;
  /** As in `GetFeedRequest`. */
  excludeReposts?: boolean | undefined;
  /** As in `GetFeedRequest`. */
  languages?: readonly string[] | undefined;
  /** As in `GetFeedRequest`. */
  feed?: string | undefined;
  /** As in `GetFeedRequest`. */
  tags?: readonly string[] | undefined;
  /** As in `GetFeedRequest`. */
  aboutPostId?: Int64 | undefined;
  /** As in `GetFeedRequest`. */
  aboutPostExternalId?: string | undefined;
  /** As in `GetFeedRequest`. */
  excludeRecommendations?: boolean | undefined;
}

/** A hint. It replaces the one before. */
export interface WatchFeedResponse {
  /** Posts by others above `since_id` that the viewer's chronological feed would show, up to 500. */
  newPostCount: number;
}

/** A viewer whose unread count to watch. */
export interface WatchNotificationsRequest {
  /** Whose notifications. */
  viewerId?: string | undefined;
}

/** The count as it stands. */
export interface WatchNotificationsResponse {
  /** How many notifications are unread. 100 means at least that many. */
  unreadCount: number;
}
