import { z } from "zod";
import { TurnlogError } from "./errors.ts";

export const DEFAULT_NAME = "default";

export const scope = z.enum(["read", "chat", "agent"]);
export type Scope = z.infer<typeof scope>;

/** Who is calling, and how far they reach. */
export interface Principal {
  kind: "root" | "key" | "token";
  tenant: string;
  /** Absent for a key that may do everything in its tenant. */
  scope?: Scope;
  profile?: string;
  sessionId?: string;
  /** The holder of a session's token chose `profile`, so nobody has vouched for it. */
  hasChosenProfile?: boolean;
  /** The agent names that a token may pick or work for; `*` stands for any. */
  agents?: string[];
  keyId?: string;
  tokenId?: string;
  expiresAt?: number;
}

export type Reach = Pick<Principal, "profile" | "sessionId">;

export function reaches(reach: Reach, session: { session_id: string; profile: string }): boolean {
  return (
    (reach.profile === undefined || reach.profile === session.profile) &&
    (reach.sessionId === undefined || reach.sessionId === session.session_id)
  );
}

export function forbidden(action: string): TurnlogError {
  return new TurnlogError("forbidden", `this credential may not ${action}`);
}

/** A call's `profile` param can narrow a credential's reach, never widen it. */
export function narrow(principal: Principal, profile: string | null | undefined): Principal {
  if (profile == null) return principal;
  if (principal.profile !== undefined && principal.profile !== profile) {
    throw forbidden("name another profile");
  }
  if (principal.profile !== undefined) return principal;
  return { ...principal, profile, hasChosenProfile: principal.sessionId !== undefined };
}

/** Refuses to put a new session among those of a person whom the credential does not stand for. */
export function checkProfile({ hasChosenProfile }: Principal, profile: string): void {
  if (hasChosenProfile && profile !== DEFAULT_NAME) {
    throw forbidden("create a session in a profile that its token does not name");
  }
}

/** The agent of a session or claim that names none. */
export function defaultAgent({ agents }: Principal): string {
  return agents?.find((name) => name !== "*") ?? DEFAULT_NAME;
}

/** A key may pick any agent. So may a token that names none, unless it is a person's. */
export function checkAgent({ kind, scope, agents }: Principal, agent: string): void {
  if (kind !== "token") return;
  const names = agents ?? (scope === "chat" ? [DEFAULT_NAME] : ["*"]);
  if (!names.includes("*") && !names.includes(agent)) {
    throw forbidden(`pick the agent "${agent}": its token does not name it`);
  }
}
