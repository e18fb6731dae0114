export type { Actor } from "../protocol/access.ts";
export { type ErrorKind, hasKind, modelFailure, TurnlogError } from "../protocol/errors.ts";
export type { ContentEvent, KnownEvent, SessionEvent, TurnEvent } from "../protocol/events.ts";
export { fileIdOf } from "../protocol/file-references.ts";
export type { UploadedFile } from "../protocol/files.ts";
export type {
  AssistantMessage,
  FileAttachment,
  Message,
  Part,
  StructuredError,
  TokenUsage,
  ToolContent,
  ToolPart,
  UserMessage,
} from "../protocol/messages.ts";
export type { MethodName, Params, Result } from "../protocol/methods/index.ts";
export type { Signal, Turn } from "../protocol/methods/turns.ts";
export type { Notice, NoticeType } from "../protocol/notices.ts";
export type { Rating } from "../protocol/ratings.ts";
export type { OpenRequest, SessionInfo, TurnState } from "../protocol/state.ts";
export type { Notification, Snapshot } from "../protocol/subscription.ts";
export { type FitTarget, fitContext } from "../transcript/fit/context.ts";
export { type FileLimits, filesOverLimits } from "../transcript/fit/file-budget.ts";
export { type ContextFile, fileNote, filesOf, swapFiles } from "../transcript/fit/files.ts";
export type { LeftOut } from "../transcript/fit/left-out.ts";
export { toMarkdown } from "../transcript/markdown.ts";
export { isOverflow } from "../transcript/overflow.ts";
export { spokenText } from "../transcript/parts.ts";
export { shortenContext } from "../transcript/summary/shorten.ts";
export type { AskModel } from "../transcript/summary/summariser.ts";
export { AgentMemory, type Recall } from "./adapting/agent-memory.ts";
export { ContextWindow, type WindowSettings } from "./adapting/context-window.ts";
export { base64Of, dataUrl } from "./adapting/data-url.ts";
export { type DriveOptions, driveTurn, RUN_AGAIN } from "./adapting/drive-turn.ts";
export { withoutCredentials } from "./adapting/environment.ts";
export { FileFitter } from "./adapting/file-fitter.ts";
export { storeFile, withStoredFiles } from "./adapting/file-store.ts";
export { type LoadOptions, loadFiles } from "./adapting/load-files.ts";
export {
  fileForModel,
  type ModelFile,
  type StoredFile,
} from "./adapting/model-file.ts";
export { CONTINUE, noteText, tagged } from "./adapting/notes.ts";
export { despiteRefusals, type Suspects } from "./adapting/refusals.ts";
export { promptContent, retell } from "./adapting/retelling.ts";
export type { Spend, StepEnding } from "./adapting/step-recorder.ts";
export {
  type CallResult,
  type MadeCall,
  NOT_RUN,
  REDIRECTED,
  type RecorderOptions,
  storedCallId,
  TurnRecorder,
} from "./adapting/turn-recorder.ts";
export { type Agent, type AgentOptions, startAgent } from "./agent.ts";
export type { AgentTurn, AnsweredCall, TurnCorrection } from "./agent-turn.ts";
export {
  type Answer,
  type ApprovalOptions,
  type Approver,
  type Ask,
  approvalOf,
  approverOf,
  DENIED,
  denialOf,
  isApproved,
  type ToolCall,
  UNANSWERED,
} from "./asking.ts";
export { backoffMs, pause } from "./backoff.ts";
export type { CompactOptions } from "./compacting.ts";
export type { CredentialSource } from "./credential.ts";
export type { Delegate, Delegated } from "./delegating.ts";
export { toStructuredError } from "./failures.ts";
export { type FeedEvent, type FeedOptions, feedHandler, verifyFeed } from "./feed.ts";
export { downloadFile, type UploadOptions, uploadFile } from "./files.ts";
export { type ImportOptions, importSession, type SessionExport } from "./import-session.ts";
export { listMessages, listSessions, readContext } from "./lists.ts";
export {
  handleTurn,
  logError,
  runTurn,
  type TurnHandler,
  type TurnResult,
  type WorkOptions,
} from "./run-turn.ts";
export { type SubscribeOptions, subscribe } from "./subscribe.ts";
export { type CallOptions, Turnlog, type TurnlogOptions } from "./turnlog.ts";
export { type Connection, Viewer, type ViewerOptions, type ViewerState } from "./viewer.ts";
export { type WebhookContext, type WebhookOptions, webhookHandler } from "./webhook.ts";
