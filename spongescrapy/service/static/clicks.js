// The second click of a double click must not press a button that the first has put under the pointer.

const TAP_MILLISECONDS = 500;
const TAP_PIXELS = 30;

export function guardDoubleClicks() {
  let first = null;
  // Not every browser counts taps in `detail`.
  const isSecondTap = (event) =>
    event.pointerType === "touch" &&
    event.timeStamp - first.event.timeStamp < TAP_MILLISECONDS &&
    Math.hypot(event.screenX - first.event.screenX, event.screenY - first.event.screenY) < TAP_PIXELS;
  function onclick(event) {
    if (!event.detail) return; // A key's or a script's.
    const control = event.target.closest("button, a, summary, label");
    const isRepeat = first && (event.detail > 1 || isSecondTap(event));
    if (!isRepeat) first = { event, control, words: control?.textContent };
    else if (control && (control !== first.control || control.textContent !== first.words)) {
      event.preventDefault();
      event.stopPropagation();
    }
  }
  addEventListener("click", onclick, { capture: true });
}
