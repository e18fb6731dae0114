const canHoldFocus = (element: Element): boolean =>
  element.checkVisibility({ visibilityProperty: true }) && !element.matches(":disabled");

/** Focuses an element that is no control, and undoes what that took once the focus moves on. */
function lendFocus(element: HTMLElement, undo: () => void): void {
  element.focus({ preventScroll: true });
  if (document.activeElement === element) element.addEventListener("blur", undo, { once: true });
  else undo();
}

function focusBox(box: HTMLElement): void {
  const hadTabIndex = box.hasAttribute("tabindex");
  if (!hadTabIndex) box.tabIndex = -1;
  lendFocus(box, () => hadTabIndex || box.removeAttribute("tabindex"));
}

/** Makes the Tab that is being pressed start from a place between two elements. */
function startTabAt(place: Range): void {
  const marker = document.createElement("span");
  marker.tabIndex = -1;
  place.insertNode(marker);
  lendFocus(marker, () => marker.remove());
}

/**
 * When the control that has the keyboard's focus goes away, as Approve does, the nearest box around it
 * takes the focus. No other control does: one more Enter must press nothing. Tab then goes on from where
 * the control was. From the top of the box, it would lead through the same controls again.
 */
export function keepFocusNearby(): void {
  /** The focused control, and then what holds it. */
  let path: HTMLElement[] = [];
  /** Around that control. The browser keeps a range in its place when what it holds is removed. */
  const place = new Range();
  /** Where the control was, while a box has the focus in its stead. */
  let vacated: Range | undefined;

  addEventListener("focusin", (event) => {
    const elements = event.composedPath().filter((it) => it instanceof HTMLElement);
    path = elements[0]?.matches(":focus-visible") ? elements : [];
    vacated = undefined;
    if (path[0]) place.selectNode(path[0]);
  });
  addEventListener("focusout", ({ target, relatedTarget }) => {
    if (relatedTarget) path = [];
    // With nowhere to go, the focus has left the page, unless its control is about to be removed.
    queueMicrotask(() => {
      if (path[0] === target && canHoldFocus(path[0])) path = [];
    });
  });
  addEventListener("pointerdown", () => {
    path = [];
    vacated = undefined;
  });
  addEventListener("keydown", ({ key, target }) => {
    if (key !== "Tab" || !vacated || target === document.body) return;
    startTabAt(vacated);
    path = [];
  });
  new MutationObserver(() => {
    const box = path.find(canHoldFocus);
    if (!box || box === path[0]) return;
    const lost = place.cloneRange();
    focusBox(box);
    vacated = lost;
  }).observe(document.body, { subtree: true, childList: true, attributes: true });
}
