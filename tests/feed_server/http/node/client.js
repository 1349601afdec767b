// A client that knows only protos/. It posts, follows, pages and waits for a hint, and prints what it saw.
// Usage: node client.js PROTOS ADDRESS KEY
import { once } from "node:events";
import { promisify } from "node:util";

import grpc from "@grpc/grpc-js";
import loader from "@grpc/proto-loader";

const [protos, address, key] = process.argv.slice(2);
const files = ["access", "feed", "graph", "post"].map((name) => `homefeed/v1/${name}.proto`);
const definition = loader.loadSync(files, { includeDirs: [protos], longs: String, defaults: true });
const api = grpc.loadPackageDefinition(definition).homefeed.v1;
const [access, feeds, graph, posts] = [api.AccessService, api.FeedService, api.GraphService, api.PostService].map(
  (Service) => new Service(address, grpc.credentials.createInsecure()),
);

function bearing(secret) {
  const metadata = new grpc.Metadata();
  metadata.set("authorization", `Bearer ${secret}`);
  return metadata;
}

const call = (client, method, secret, request) => promisify(client[method].bind(client))(request, bearing(secret));
const post = async (text) => (await call(posts, "createPost", key, { authorId: "node-author", text })).post.postId;

const { token } = await call(access, "createViewerToken", key, { viewerId: "node-viewer" });
const posted = [await post("one"), await post("two"), await post("three")];
await call(graph, "follow", token, { targetId: "node-author" });

const pages = [];
let cursor = "";
do {
  const page = await call(feeds, "getFeed", token, { limit: 2, order: "FEED_ORDER_CHRONOLOGICAL", cursor });
  pages.push(page.items.map((item) => item.post.postId));
  cursor = page.nextCursor;
} while (cursor);

const stream = feeds.watchFeed({ sinceId: posted.at(-1) }, bearing(token));
const [before] = await once(stream, "data");
const [[after]] = await Promise.all([once(stream, "data"), post("four")]);
stream.on("error", () => {}).cancel();

console.log(JSON.stringify({ posted, pages, hints: [before.newPostCount, after.newPostCount] }));
