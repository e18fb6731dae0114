const KIB = 1024;
const MIB = 1024 * KIB;

export const DAY_MS = 86_400_000;

/** Input past one of these is refused by name. Each sits above what real use brings. */
export const LIMITS = {
  /** Fits a few screenshots or a very large tool result, and half of what a call between objects carries. */
  requestBytes: 16 * MIB,
  /** Deeper JSON would overflow the stack of whatever serialises it next. */
  nesting: 128,
  /** A parsed value takes tens of bytes, so a request of tiny ones would exhaust memory. */
  jsonValues: 1_000_000,
  batchEvents: 10_000,
  batchCalls: 100,
  idLength: 200,
  figure: 1e12,
  titleLength: 100,
  sessionsPerQuery: 1000,
  /** Different words in a search of messages or titles. Each is looked for in every candidate. */
  searchWords: 32,
  /** A session's metadata travels in every snapshot and every turn. */
  metadataLength: 64 * KIB,
  /** What an agent reports is read for every `Info`. */
  reportLength: 512 * KIB,
  /** Waiting prompts, corrections, requests and todos are held in memory and sent in every snapshot. */
  queuedPrompts: 100,
  openRequests: 100,
  openToolCalls: 1000,
  /** Subagents of one turn. Each wait starts its handler afresh, so no count of steps there ends a loop. */
  delegations: 100,
  /** Ends an agent that delegates to itself for ever. */
  subagentDepth: 8,
  waitingLength: 4 * MIB,
  /** In bytes of JSON. A message must fit in one socket frame, and several in an object's memory. */
  stepLength: 24 * MIB,
  /** In characters, for a step or a message that is not all ASCII, and so may take two bytes of memory for each. */
  unicodeLength: 17 * MIB,
  /** In characters, of what the service's model summarises in one compaction. It is in memory while the model works. */
  summarisedLength: 8 * MIB,
  /** One message or event that an import or a restore brings in slices: a step, and what wraps it. */
  lineLength: 28 * MIB,
  /** In one page of a backup's part. Each may take two of a request's 1,000 queries, or a call to an object. */
  partRecords: 250,
  socketsPerSession: 2000,
  socketsPerAgent: 10_000,
  /** A token travels in a URL, which holds 16 KB. In bytes of JSON, for all that it is given. */
  tokenBytes: 8 * KIB,
  /** The most that Cloudflare takes in one request. */
  fileBytes: 100 * 1000 * 1000,
  filesPerSession: 10_000,
  /** Of a profile's sessions and files together, unless a budget says otherwise. Past it, its customers can add nothing. */
  profileBytes: 1000 * 1000 * 1000,
  /** A session hands each notice to every feed of its tenant. */
  feeds: 10,
  feedHeaders: 20,
  /** A longer turn's trace keeps its first spans, and says how many it left out. */
  traceBytes: 500_000,
  schedulesPerSession: 20,
  scheduleTextLength: 10_000,
  /** A message carries its ratings in every read. */
  ratingsPerMessage: 20,
  commentLength: 2000,
  /** For a key, in each isolate; a token gets a tenth. */
  callsPerSecond: 5000,
} as const;

/** A page ends here even when `limit` allows more. It always holds at least one item. */
export const PAGE_LENGTH = 4_194_304;

export const LEASE_MS = { min: 1000, default: 30_000, max: 900_000 } as const;

/** Long polls end before proxies give up on a silent connection. */
export const MAX_WAIT_MS = 60_000;
