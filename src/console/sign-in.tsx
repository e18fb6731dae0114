import type { VNode } from "preact";
import { Form, textOf } from "./ui/form.tsx";
import { Logo } from "./ui/icon.tsx";
import { useTitle } from "./ui/title.ts";

interface Props {
  /** Why the last key or token no longer serves. */
  problem: string;
  onSubmit(secret: string, stay: boolean): Promise<void>;
}

export function SignIn({ problem, onSubmit }: Props): VNode {
  useTitle("Sign in");
  return (
    <main class="sign-in">
      <div class="card">
        <Logo />
        <h1>Sign in to Turnlog</h1>
        {problem && (
          <p class="notice warning" role="alert">
            {problem}
          </p>
        )}
        <Form onSubmit={(data) => onSubmit(textOf(data, "secret").trim(), data.has("stay"))}>
          <label class="field">
            Key or token
            <input name="secret" type="password" autocomplete="current-password" required />
          </label>
          <label class="check">
            <input name="stay" type="checkbox" />
            Stay signed in on this device
          </label>
          <button type="submit" class="button primary">
            Sign in
          </button>
        </Form>
        <p class="muted small">
          Running Turnlog on this computer? Open the link that <code>npm start</code> printed.
        </p>
      </div>
    </main>
  );
}
