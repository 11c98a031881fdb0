// What the live cards need of the page. It runs as the load handler of their <style> element.
const root = this.closest(".acp-cards");
if (!root) return; // The turn has ended already.
const choices = new WeakMap();

// A page is replaced whenever it changes, so what the user opened or closed is kept by its key.
const chosenIn = (card) => choices.get(card) ?? choices.set(card, new Map()).get(card);

const restore = (card) => {
  const chosen = chosenIn(card);
  for (const fold of card.querySelectorAll("details[data-key]")) {
    fold.open = chosen.get(fold.dataset.key) ?? fold.open;
  }
  for (const row of card.querySelectorAll("[data-in]")) {
    const folds = [...row.querySelectorAll("details[open]")];
    row.hidden = !(chosen.get(row.dataset.in) ?? folds.some((f) => chosen.get(f.dataset.key)));
  }
};

// The element that has the focus is about to go, and the notebook's keys would go with it.
const giveKeyboardBack = () =>
  root.closest(".jp-Notebook")?.querySelector(".jp-Cell.jp-mod-active")?.focus({ preventScroll: true });

const foldAt = (event) => event.target.closest("details[data-key] > summary")?.parentElement;

const toggle = (fold) => {
  const card = fold.closest(".acp-live");
  chosenIn(card).set(fold.dataset.key, !fold.open);
  restore(card);
};

// A browser sends no click if the element was replaced between the press and the release.
let pressed;
root.onpointerdown = (event) => {
  pressed = event.button === 0 ? foldAt(event)?.dataset.key : undefined;
};
root.onpointerup = (event) => {
  if (pressed && foldAt(event)?.dataset.key === pressed) {
    toggle(foldAt(event));
    giveKeyboardBack();
  }
};
root.onclick = (event) => {
  if (foldAt(event)) {
    event.preventDefault();
    const byPointer = event.detail > 0;
    if (!byPointer) toggle(foldAt(event));
  } else if (event.target.closest("button")) {
    giveKeyboardBack();
  }
};

const restoreAll = () => root.querySelectorAll(".acp-live").forEach(restore);
new MutationObserver(restoreAll).observe(root, { childList: true, subtree: true });
restoreAll();
