import { render } from "preact";
import { App } from "./app.tsx";
import "./main.css";
import { takeLinkToken } from "./secret.ts";
import { applyTheme } from "./ui/theme.tsx";

takeLinkToken();
applyTheme();
// A link pasted into an open console changes only the fragment.
addEventListener("hashchange", () => takeLinkToken() && location.reload());

render(<App />, document.body);
