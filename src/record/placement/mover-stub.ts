import type { Env } from "../../platform/env.ts";
import type { ProfileKey } from "./directory.ts";

export interface MoverStub {
  /** Has it look for databases that are full. */
  wake(): Promise<void>;
  /** Starts the upgrade unless it has begun, and says whether all old sessions are recorded in time. */
  upgrade(waitMs: number): Promise<boolean>;
  /** Starts a move, and says how it stands. */
  move(key: ProfileKey, target: number): Promise<"moving" | "there" | "busy" | "full" | "unknown">;
  /** Call once a session has been erased from its profile's home. */
  eraseCopy(key: ProfileKey, sessionId: string): Promise<void>;
}

export function moverStub(env: Env): MoverStub {
  // `Env` lies below the class, and so cannot name it.
  return env.MOVER.getByName("mover") as unknown as MoverStub;
}
