import { render } from "preact";
import "./main.css";

const { ok } = await fetch("/health");

render(
  <main>
    <h1>Turnlog</h1>
    <p>{ok ? "The service is running." : "The service is not healthy."}</p>
  </main>,
  document.body,
);
