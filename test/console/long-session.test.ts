import { expect, inject, test } from "vitest";
import { runTurn } from "../../src/client/index.ts";
import {
  button,
  newTenant,
  patience,
  prompts,
  shareBrowser,
  shows,
  status,
  transcript,
} from "./browser.ts";

const open = shareBrowser();
const service = inject("service");

test("a long session keeps few messages in the page, and holds the reader's place", async () => {
  const messages = Array.from({ length: 1500 }, (_, index) => ({
    role: "user",
    content: `item${index}x`,
  }));
  const { client, token } = await newTenant(service);
  const { session_id } = await client.call("session.create", { messages });
  const page = await open(service.url, `/console/sessions/${session_id}`, await token());
  await transcript(page).waitFor();
  const numbers = async () =>
    (await prompts(page)).map((text) => Number.parseInt(text.slice(4), 10));
  const scrollUntil = (by, isThere) =>
    expect
      .poll(
        async () => {
          await transcript(page).evaluate((view, top) => view.scrollBy({ top }), by);
          return isThere(await numbers());
        },
        { ...patience, interval: 10 },
      )
      .toBe(true);
  const [oldest] = await numbers();
  const row = page.getByText(`item${oldest + 3}x`);
  const top = await row.evaluate((element) => {
    element.closest(".scroller").scrollTop = 100;
    return element.getBoundingClientRect().top;
  });
  await expect.poll(async () => (await numbers())[0], patience).toBeLessThan(oldest);
  expect(Math.abs((await row.boundingBox()).y - top)).toBeLessThan(1.5);
  await scrollUntil(-3000, ([first]) => first < 1300);

  await page.getByRole("searchbox").fill("item40x");
  await page.locator("mark").click();
  const target = page.locator("[data-target]");
  await shows(target, "item40x");
  const place = await target.boundingBox();
  expect(place.y).toBeGreaterThan(0);
  expect(place.y).toBeLessThan(300);
  await runTurn(client, { session_id, prompt: { text: "go" } }, async (turn) => {
    await status(page, "working");
    await turn.text("The newest reply");
  });
  await status(page, "idle");
  expect(await target.boundingBox()).toEqual(place);

  await scrollUntil(3000, ([first]) => first > 100);
  const shown = await numbers();
  expect(shown).toEqual(shown.map((_, index) => shown[0] + index));
  expect(shown.length).toBeLessThan(100);
  await button(page, "Latest").click();
  await shows(transcript(page), "The newest reply");
});
