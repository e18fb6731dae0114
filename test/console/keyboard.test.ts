import { approvalOf, runTurn } from "turnlog/client";
import { expect, inject, test } from "vitest";
import { button, eventually, newSession, shareBrowser, shows } from "./browser.ts";

const open = shareBrowser();
const service = inject("service");
const CONTROLS = "a[href], button, input, select, textarea, summary, [tabindex='0']";

/** Runs in the page. While `until` is set, it is asked before each Tab, and holds the focus by saying yes. */
function watchTabs() {
  window.focusedName = () => {
    const it = document.activeElement;
    const words = it.matches("a, button") && it.textContent.trim();
    return it.ariaLabel || words || it.name || it.className || it.localName;
  };
  addEventListener(
    "keydown",
    (event) => event.key === "Tab" && window.until() && event.preventDefault(),
  );
}

/** Holds Tab down, ten presses at a time: asking the page after each one takes far longer. */
async function holdTab({ page, goal, isBack = false }) {
  if (isBack) await page.keyboard.down("Shift");
  for (let presses = 0; !(await page.evaluate(() => window.until())); presses += 10) {
    expect(presses, goal).toBeLessThan(80);
    await Promise.all(Array.from({ length: 10 }, () => page.keyboard.down("Tab")));
  }
  await Promise.all(["Tab", "Shift"].map((key) => page.keyboard.up(key)));
}

async function tabTo(page, name, key = "Tab") {
  await page.evaluate((name) => {
    window.until = () => window.focusedName().startsWith(name);
  }, name);
  await holdTab({ page, goal: `Tab reaches ${name}`, isBack: key !== "Tab" });
}

async function enter(page, name, key?) {
  await tabTo(page, name, key);
  await page.keyboard.press("Enter");
}

/** Tabs from where the focus is until it leaves a region. Each control must get it, and show it. */
async function walk(page, region, view) {
  const faults = await page.locator(region).evaluateHandle((root, controls) => {
    const all = [...root.querySelectorAll(controls)];
    const unreached = new Set(all.filter((it) => it.checkVisibility() && !it.disabled));
    const unseen = [];
    window.until = () => {
      const it = document.activeElement;
      if (!unreached.delete(it)) return !root.contains(it);
      const { top, bottom, left, right } = it.getBoundingClientRect();
      // The message box is marked by its border.
      const isMarked = getComputedStyle(it).outlineStyle !== "none" || it.matches("textarea");
      const isInView = bottom > 0 && top < innerHeight && right > 0 && left < innerWidth;
      if (!isMarked || !isInView || !it.checkVisibility({ opacityProperty: true }))
        unseen.push(`unseen: ${it.outerHTML}`);
      return false;
    };
    // Latest leaves once Tab has scrolled to the end.
    const left = () => [...unreached].filter((it) => it.isConnected);
    return () => [...unseen, ...left().map((it) => `unreached: ${it.outerHTML}`)];
  }, CONTROLS);
  await holdTab({ page, goal: `${view} lets the focus go` });
  expect(await faults.evaluate((list) => list()), view).toEqual([]);
}

async function seeded() {
  const { client, key, session_id } = await newSession(open, service, { title: "Order" });
  await client.call("budget.set", { period: "day", cost: 9 });
  await runTurn(client, { session_id, prompt: { text: "Hello" } }, (turn) => {
    turn.text("Run `this`:\n\n```\nls\n```");
    return turn.endStep({ cost: 1 });
  });
  const { messages } = await client.call("message.list", { session_id, type: "assistant" });
  await client.call("feedback.set", { session_id, message_id: messages[0].id, rating: "up" });
  await runTurn(client, { session_id, prompt: { text: "Pay" } }, (turn) => {
    const calls = ["a", "b"].map((id) => ({ id, name: "pay", input: {} }));
    for (const call of calls) turn.toolCall(call);
    return turn.suspend(calls.map((call) => approvalOf(call)));
  });
  return key;
}

test("the keyboard alone reaches every control of every view, and is never lost", async () => {
  const key = await seeded();
  const page = await open(service.url, "/console");
  const lands = (name) => eventually(() => page.evaluate(() => window.focusedName())).toBe(name);
  const ready = (selector) => page.locator(`main ${selector}`).first().waitFor();
  await button(page, "Sign in").waitFor();
  await page.evaluate(watchTabs);
  await tabTo(page, "secret");
  await page.keyboard.insertText(key);
  await page.keyboard.press("Enter");
  await lands("Message");
  await shows(page, "Order");
  await tabTo(page, "Skip to the page");
  await walk(page, ".sidebar", "Sidebar");
  await walk(page, "main", "Home");

  await enter(page, "Order");
  await lands("Message");
  for (const [view, selector] of [
    ["Timeline", ".span"],
    ["Events", ".event"],
    ["Replay", ".player"],
    ["Details", ".page:has(.meter):has(.node)"],
    ["Transcript", ".request"],
  ]) {
    await enter(page, view, "Shift+Tab");
    await ready(selector);
    await lands(view);
    await tabTo(page, "Session actions", "Shift+Tab");
    await walk(page, "main", view);
  }

  await enter(page, "Session actions", "Shift+Tab");
  await enter(page, "Rename");
  await lands("title");
  await walk(page, "dialog", "Rename");
  await tabTo(page, "Cancel", "Shift+Tab");
  await page.keyboard.press("Escape");
  await lands("Session actions");

  await enter(page, "Approve");
  await lands("tray");
  await page.keyboard.press("Enter");
  await page.keyboard.press("/");
  await lands("Search");

  for (const [name, selector] of [
    ["Overview", "canvas[width]"],
    ["Turns", "table"],
    ["Feedback", "table"],
    ["Usage", "canvas[width]"],
    ["Approvals", ".request"],
  ]) {
    await page.keyboard.press("Control+k");
    await enter(page, name);
    await lands("main");
    await ready(`[aria-label=${name}] ${selector}`);
    await walk(page, "main", name);
  }
  await enter(page, "Deny", "Shift+Tab");
  await lands("Run pay?");

  await page.keyboard.press("Control+k");
  await enter(page, "Settings");
  await ready(".card");
  for (const [tab, words] of [
    ["Feeds", "No feeds yet"],
    ["Schedules", "No schedules yet"],
    ["Data", "Change retention"],
    ["Budgets", "of $9.00"],
  ]) {
    await enter(page, tab, tab === "Feeds" ? "Tab" : "Shift+Tab");
    await shows(page, words);
    await tabTo(page, "Feeds", "Shift+Tab");
    await walk(page, "main", tab);
  }
  await enter(page, "Remove", "Shift+Tab");
  await lands("Cancel");
  await enter(page, "Remove");
  await shows(page, "No budgets yet");
  await lands("Budgets");
});

/** The events of a session, with the focus on Latest, which goes away at the end of the list. */
async function onLatest() {
  const key = await seeded();
  const page = await open(service.url, "/console/sessions/s?view=events");
  await page.getByLabel("Key or token").fill(key);
  await page.keyboard.press("Enter");
  await page.locator(".event summary").first().focus();
  await button(page, "Latest").focus();
  return page;
}

async function scrollToEnd(page) {
  await page.locator(".scroller").evaluate((view) => view.scrollTo(0, view.scrollHeight));
  await button(page, "Latest").waitFor({ state: "detached" });
}

const isIn = (page, region) =>
  page.locator(region).evaluate((root) => root.contains(document.activeElement));

test.concurrent("Tab goes on from where a control was when it went away, and not round again", async () => {
  const page = await onLatest();
  await scrollToEnd(page);
  expect(await isIn(page, "main")).toBe(true);
  await page.keyboard.press("Tab");
  expect(await isIn(page, "main")).toBe(false);
});

test.concurrent("Shift+Tab goes back from where a control was when it went away", async () => {
  const page = await onLatest();
  await scrollToEnd(page);
  await page.keyboard.press("Shift+Tab");
  expect(await isIn(page, ".row:last-child")).toBe(true);
});

test.concurrent("a control that the focus has left does not call it back by going away", async () => {
  const page = await onLatest();
  await page.keyboard.press("Tab");
  await scrollToEnd(page);
  expect(await isIn(page, "main")).toBe(false);
});
