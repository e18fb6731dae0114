import { Lexer, type Token } from "marked";

/** New text can change the last block, and join it to those just before (a list, across a gap). */
const OPEN_BLOCKS = 3;

export interface Blocks {
  tokens: Token[];
  /** The tokens that more text cannot change, and the text that they stand for. */
  settled: Token[];
  settledText: string;
}

/** Parses Markdown. Given the result for a start of the same text, parses only what is still open. */
export function blocksOf(source: string, before?: Blocks): Blocks {
  const text = source.replace(/\r\n?/g, "\n");
  const kept =
    before && text.startsWith(before.settledText) ? before : { settled: [], settledText: "" };
  const fresh = Lexer.lex(text.slice(kept.settledText.length));
  const closed = fresh.slice(0, -OPEN_BLOCKS);
  return {
    tokens: [...kept.settled, ...fresh],
    settled: [...kept.settled, ...closed],
    settledText: kept.settledText + closed.map(({ raw }) => raw).join(""),
  };
}
