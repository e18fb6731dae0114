/** Every error's wire code and HTTP status. Hermes defines most of the codes. */
export const ERRORS = {
  badJson: [-32700, 400],
  badRequest: [-32600, 400],
  unknownMethod: [-32601, 404],
  badParams: [-32602, 400],
  internal: [-32603, 500],
  unknownKey: [4000, 400],
  unknownSession: [4001, 404],
  badValue: [4002, 400],
  notFound: [4004, 404],
  missingSessionId: [4006, 400],
  notStored: [4007, 404],
  nothingToBranch: [4008, 400],
  busy: [4009, 409],
  blankCwd: [4016, 400],
  badCwd: [4017, 400],
  blankValue: [4021, 400],
  titleRefused: [4022, 409],
  sessionInUse: [4023, 409],
  unusableInput: [4030, 400],
  unknownTemplate: [4031, 400],
  badOneshot: [4032, 400],
  leaseLost: [4090, 409],
  offsetGap: [4091, 409],
  conflict: [4092, 409],
  tooLarge: [4130, 413],
  rateLimited: [4290, 429],
  unauthenticated: [4401, 401],
  forbidden: [4403, 403],
  missingTree: [5000, 404],
  branchFailed: [5008, 409],
  modelFailed: [5030, 502],
  unavailable: [5503, 503],
} as const;

export type ErrorKind = keyof typeof ERRORS;
export type ErrorStatus = (typeof ERRORS)[ErrorKind][1];

export interface WireError {
  code: number;
  message: string;
  data?: Record<string, unknown>;
}

const KINDS = new Map<number, ErrorKind>(
  (Object.keys(ERRORS) as ErrorKind[]).map((kind) => [ERRORS[kind][0], kind]),
);

export class TurnlogError extends Error {
  override readonly name = "TurnlogError";
  readonly kind: ErrorKind;
  readonly code: number;
  readonly status: ErrorStatus;
  readonly data: Record<string, unknown> | undefined;

  /** `cause` is a kind, or a code from the wire: one that this version lacks counts as `internal`. */
  constructor(cause: ErrorKind | number, message: string, data?: Record<string, unknown>) {
    super(message);
    this.kind = typeof cause === "number" ? (KINDS.get(cause) ?? "internal") : cause;
    this.code = typeof cause === "number" ? cause : ERRORS[cause][0];
    this.status = ERRORS[this.kind][1];
    this.data = data;
  }

  static fromWire({ code, message, data }: WireError): TurnlogError {
    return new TurnlogError(code, message, data);
  }

  toWire(): WireError {
    return { code: this.code, message: this.message, ...(this.data && { data: this.data }) };
  }
}

export function overLimit(limit: string, max: number, what: string): TurnlogError {
  return new TurnlogError("tooLarge", `${what} is over the limit of ${max} (${limit})`, {
    limit,
    max,
  });
}

/** Also for a session outside the caller's reach, which must look the same. */
export function noSession(
  id: string | undefined,
  kind: ErrorKind = "unknownSession",
): TurnlogError {
  return new TurnlogError(kind, `there is no session "${id}"`);
}

export function noMessage(id: string): TurnlogError {
  return new TurnlogError("notFound", `there is no message "${id}"`);
}

export function offsetGap(expected: number): TurnlogError {
  return new TurnlogError("offsetGap", `offset: expected ${expected} or less`, { expected });
}
