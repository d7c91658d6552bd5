// Ending the notices of an outage when the service is back, on whichever page they stand.

export const NO_ANSWER = "The service does not answer.";

const PROBE_MILLISECONDS = 1500;
const BACK = "The service was away, and is back. Check whether that step was taken, and repeat it if not.";
let isProbing = false;

/** Asks until the service answers. Then `serviceback` fires on the window, for a page that has its own way to recover. */
export async function awaitService() {
  if (isProbing) return;
  isProbing = true;
  do await new Promise((resolve) => setTimeout(resolve, PROBE_MILLISECONDS));
  while (
    !(await fetch("health", { cache: "no-store" }).then(
      (answer) => answer.ok,
      () => false,
    ))
  );
  isProbing = false;
  dispatchEvent(new Event("serviceback"));
  document.querySelectorAll(".notice.bad").forEach(recover);
}

function recover(notice) {
  const words = notice.firstChild;
  if (!words?.textContent.endsWith(NO_ANSWER)) return;
  const retry = notice.querySelector("button");
  if (retry) return retry.click();
  words.textContent = words.textContent.replace(NO_ANSWER, BACK);
  notice.classList.replace("bad", "warn");
  notice.removeAttribute("role");
}
