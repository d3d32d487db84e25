const URL_PROPERTY_NAMES = "href origin protocol username password host hostname port pathname search hash".split(" ");

/** The host functions without side effects, which implement the guest's web APIs. */
export const PURE_HOST_FUNCTIONS = new Map<string, (first: unknown, second: unknown) => unknown>([
  ["atob", (text) => atob(String(text))],
  ["btoa", (text) => btoa(String(text))],
  ["encode", (text) => [...new TextEncoder().encode(String(text))]],
  ["decode", (bytes) => new TextDecoder().decode(new Uint8Array([bytes].flat() as number[]))],
  ["canParseUrl", (url, base) => URL.canParse(String(url), base ? String(base) : undefined)],
  [
    "parseUrl",
    (text, base) => {
      const url = new URL(String(text), base ? String(base) : undefined);
      const properties = URL_PROPERTY_NAMES.map((name) => [name, url[name as keyof URL]]);
      return { ...Object.fromEntries(properties), query: [...url.searchParams] };
    },
  ],
]);
