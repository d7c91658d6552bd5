// Jobs to start from.

export const RECIPES = {
  pages: { title: "Map the site", hint: "Every page, with its title and links.", keys: {} },
  text: {
    title: "Get the text",
    hint: "Pages and documents as Markdown.",
    keys: { extractors: [{ type: "text", format: "markdown" }] },
  },
  links: { title: "Find broken links", hint: "Tests each link, off-site too.", keys: { check_links: true } },
  archive: {
    title: "Archive it",
    hint: "WARC files, with images and styles.",
    keys: { writers: [{ type: "warc" }, { type: "jsonl" }] },
  },
};

function nameFor(url) {
  const host = url
    .replace(/^\w+:\/\//, "")
    .split(/[/?#]/)[0]
    .split("@")
    .at(-1)
    .replace(/:\d+$/, "");
  return (
    host
      .replace(/[^a-z0-9.]+/gi, "-")
      .replace(/^[.-]+|[.-]+$/g, "")
      .slice(0, 60) || "site"
  );
}

/** One key a line. */
export function jobText({ url, recipe }) {
  const start = url.trim() || "https://example.org/";
  const job = { name: nameFor(start), start_urls: [start], ...RECIPES[recipe].keys };
  const spell = (value) => JSON.stringify(value, null, 1).replace(/,\n */g, ", ").replace(/\n */g, "");
  return `{\n${Object.entries(job)
    .map(([key, value]) => `  "${key}": ${spell(value)}`)
    .join(",\n")}\n}\n`;
}
