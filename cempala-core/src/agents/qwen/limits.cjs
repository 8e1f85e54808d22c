// Qwen Code retries a provider's limit in silence, for half an hour or more. Node loads this first, and it tells Cempala
// of each refusal in a notification.
const write = process.stdout.write.bind(process.stdout);

require("node:diagnostics_channel").subscribe("undici:request:headers", ({ request, response }) => {
  // Its web tool only gets.
  if (response.statusCode !== 429 || request.method !== "POST" || !Array.isArray(response.headers)) return;
  const headers = response.headers.map(String);
  const at = headers.findIndex((name, index) => index % 2 === 0 && name.toLowerCase() === "retry-after");
  const wait = at < 0 ? 0 : Number(headers[at + 1]) || (Date.parse(headers[at + 1]) - Date.now()) / 1000;
  const params = { host: String(request.origin), seconds: Math.max(0, Math.ceil(wait) || 0) };
  write(`${JSON.stringify({ jsonrpc: "2.0", method: "_cempala/limited", params })}\n`);
});
