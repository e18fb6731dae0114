import { clip } from "../protocol/text.ts";

// FTS5 splits words at anything but a letter, a number, a mark or a symbol. Scripts that use no
// spaces get a separator around each character, and are searched as phrases of characters.

const GAP = "\u001f";
export const MATCH_START = "\u0002";
export const MATCH_END = "\u0003";

const RESERVED = new RegExp(`[\0${GAP}${MATCH_START}${MATCH_END}]`, "g");
const UNSPACED =
  /[\p{scx=Han}\p{scx=Hiragana}\p{scx=Katakana}\p{sc=Hangul}\p{sc=Thai}\p{sc=Lao}\p{sc=Khmer}\p{sc=Myanmar}\p{So}\p{Variation_Selector}]/gu;
/** Full-width and half-width letters, ligatures and Arabic's positional forms. */
const PRESENTATION_FORMS =
  /[\ufb00-\ufdff\ufe70-\ufefc\uff10-\uff19\uff21-\uff3a\uff41-\uff5a\uff66-\uff9f]+/g;
/** Hebrew's and Arabic's optional vowel marks, which FTS5 does not fold as it does Latin accents. */
const VOWEL_MARKS = /(?=\p{Mn})[\u0591-\u06ed]/gu;
/** An emoji is the same with and without its selector. */
const LAST_SELECTOR = new RegExp(`\\p{Variation_Selector}${GAP}$`, "u");
const INDEXED = /[\p{L}\p{N}\p{M}\p{So}\p{Co}]/u;

/** Keeps a passage's row small, whatever its script. */
const PASSAGE_LENGTH = 50_000;
/** Lets a phrase be found where it crosses from one passage to the next. */
const OVERLAP = 200;

function indexable(text: string): string {
  return text
    .toWellFormed()
    .replace(PRESENTATION_FORMS, (form) => form.normalize("NFKC"))
    .normalize("NFC")
    .replace(VOWEL_MARKS, "")
    .replace(RESERVED, " ")
    .replace(UNSPACED, `${GAP}$&${GAP}`);
}

export function* passagesOf(text: string): Generator<string> {
  for (let at = 0; at < text.length; at += PASSAGE_LENGTH) {
    yield indexable(clip(text.slice(at), PASSAGE_LENGTH + OVERLAP));
  }
}

/** Every word as a quoted prefix, so that no text is syntax. Undefined if nothing can match. */
export function matchQuery(query: string): string | undefined {
  const words = indexable(query)
    .split(/\s+/)
    .map((word) => word.replace(LAST_SELECTOR, ""))
    .filter((word) => INDEXED.test(word));
  return words.map((word) => `"${word.replaceAll('"', " ")}"*`).join(" ") || undefined;
}

/** FTS5's snippet as plain text, with its marked matches as ranges. */
export function readSnippet(marked: string): { snippet: string; highlights: [number, number][] } {
  const [lead = "", ...rest] = marked.replaceAll(GAP, "").replace(/\s+/g, " ").split(MATCH_START);
  // One word can be as long as its passage.
  let snippet = lead.length > 200 ? `…${lead.slice(-200).toWellFormed()}` : lead;
  const highlights: [number, number][] = [];
  for (const piece of rest) {
    const [match = "", after = ""] = piece.split(MATCH_END).map((text) => clip(text, 300));
    highlights.push([snippet.length, snippet.length + match.length]);
    snippet += match + after;
  }
  return { snippet, highlights };
}
