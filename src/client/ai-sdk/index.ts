export { toModelMessages } from "./model-messages.ts";
export type { RecordOptions } from "./recorder.ts";
export { pipeToTurn, type StreamTurnOptions, streamTurn } from "./stream-turn.ts";
