// What `Model` imports on first use. Named here, so that the bundle leaves the rest of the SDK out.
export { createOpenAICompatible } from "@ai-sdk/openai-compatible";
export {
  AISDKError,
  APICallError,
  extractReasoningMiddleware,
  generateText,
  RetryError,
  wrapLanguageModel,
} from "ai";
