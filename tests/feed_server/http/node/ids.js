// Posts as each ID with fetch, and prints the author that the server took, or the status of its refusal.
// Usage: node ids.js URL IDS_AS_JSON
const [url, ids] = [process.argv[2], JSON.parse(process.argv[3])];

async function authorFor(...values) {
  const headers = values.map((value) => ["Homefeed-Account", value]);
  const response = await fetch(`${url}/v1/posts`, { method: "POST", headers });
  return response.ok ? (await response.json()).post.authorId : response.status;
}

const encoded = await Promise.all(ids.map((id) => authorFor(encodeURIComponent(id))));
// fetch sends the second in Latin-1, which makes the very bytes of "zoë" in UTF-8.
const unclear = [await authorFor("zoë"), await authorFor("zoÃ«"), await authorFor("one", "two")];
console.log(JSON.stringify({ encoded, unclear }));
