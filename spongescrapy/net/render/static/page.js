// Runs in each frame before its own scripts. It watches what they do, and scrolls, clicks and reads on request.
(() => {
  const LONGEST_TIMER = 3000, TIMER_DEPTH = 3, SCREENS_A_STEP = 50;
  const now = performance.now.bind(performance), setTimer = setTimeout, clearTimer = clearTimeout;
  const timers = new Set(), unanswered = new Set(), shadows = new WeakMap();
  let changes = 0, animating = 0, watching = 0, depth = 0;

  const observer = new MutationObserver(() => changes++);
  const observe = root => observer.observe(root, {subtree: true, childList: true, characterData: true});
  observe(document);

  const {attachShadow} = Element.prototype;
  Element.prototype.attachShadow = function (options) {
    const root = attachShadow.call(this, options);
    shadows.set(this, root);
    observe(root);
    return root;
  };

  // Timers that timers set count only to a small depth, or one that polls would hold the page for good.
  window.setTimeout = (action, delay, ...rest) => {
    if (typeof action !== "function") return setTimer(action, delay, ...rest);
    const own = depth + 1, id = setTimer(() => {
      timers.delete(id);
      depth = own;
      try { action.apply(window, rest); } finally { depth = 0; }
    }, delay);
    if (own <= TIMER_DEPTH && !(delay > LONGEST_TIMER)) timers.add(id);
    return id;
  };
  for (const name of ["clearTimeout", "clearInterval"]) window[name] = id => { timers.delete(id); clearTimer(id); };

  // An animation never ends, so its time is told apart from the work of building the page.
  for (const name of ["requestAnimationFrame", "setInterval"]) {
    const schedule = window[name];
    window[name] = (action, ...rest) => schedule(typeof action !== "function" ? action : (...given) => {
      const began = now();
      try { action.apply(window, given); } finally { animating += now() - began; }
    }, ...rest);
  }

  const {postMessage} = Worker.prototype;
  Worker.prototype.postMessage = function (...given) {
    unanswered.add(this);
    for (const name of ["message", "error"]) this.addEventListener(name, () => unanswered.delete(this), {once: true});
    return postMessage.apply(this, given);
  };

  const shadowOf = node => node.shadowRoot ?? shadows.get(node);

  function roots() {
    const found = [document];
    for (const root of found) {
      for (const element of root.querySelectorAll("*")) if (shadowOf(element)) found.push(shadowOf(element));
    }
    return found;
  }

  const select = selector => roots().flatMap(root => [...root.querySelectorAll(selector)]);
  const isShown = element => element.isConnected && !element.disabled && element.getClientRects().length > 0;
  const size = () => roots().reduce((sum, root) => sum + ((root.body ?? root).innerHTML?.length ?? 0), 0);

  function hasContent(element) {
    return Boolean(element.innerText?.trim() || element.querySelector("img, svg, canvas, iframe, video, input"))
      || [element, ...element.querySelectorAll("*")].some(each => shadowOf(each)?.textContent.trim());
  }

  // A copy as a reader sees it: shadow trees in place of their hosts' children, and slots filled.
  function flattened(node, into) {
    const copy = into.importNode(node, node instanceof HTMLTemplateElement);
    for (const child of (shadowOf(node) ?? node).childNodes) {
      const isSlot = child instanceof HTMLSlotElement && child.getRootNode() !== document;
      for (const each of isSlot ? child.assignedNodes({flatten: true}) : [child]) copy.append(flattened(each, into));
    }
    return copy;
  }

  const spent = new WeakSet();
  let lastClick = null, scrolledHeight = -1;

  // An element is clicked again for as long as that adds to the page. A click that folds it up again is undone.
  function click(selectors) {
    const last = lastClick, before = size();
    lastClick = null;
    if (last && before <= last.before) {
      spent.add(last.element);
      if (before < last.before && last.isRepeat && isShown(last.element)) return last.element.click(), true;
    }
    const element = selectors.flatMap(select).find(each => !spent.has(each) && isShown(each) && each.click);
    if (!element) return false;
    lastClick = {element, before, isRepeat: element === last?.element};
    element.click();
    return true;
  }

  // Screen by screen, since what loads lazily must come into view.
  async function scroll() {
    const scrolls = each => each.scrollHeight > each.clientHeight && /auto|scroll/.test(getComputedStyle(each).overflowY);
    const panes = [document.scrollingElement, ...select("body, body *").filter(scrolls)].filter(Boolean);
    const pane = panes.reduce((a, b) => b.scrollHeight > a.scrollHeight ? b : a, panes[0]);
    if (!pane || pane.scrollHeight === scrolledHeight) return false;
    const height = pane.scrollHeight;
    for (let screen = 0; screen < SCREENS_A_STEP; screen++) {
      const top = pane.scrollTop;
      pane.scrollBy({top: pane.clientHeight, behavior: "instant"});
      await new Promise(done => requestAnimationFrame(() => setTimer(done)));
      if (pane.scrollTop <= top || top + 2 * pane.clientHeight >= height) {
        scrolledHeight = height;
        break;
      }
    }
    return true;
  }

  Object.defineProperty(window, Symbol.for("spongescrapy"), {value: Object.freeze({
    // It answers from the back of the page's queue of tasks, after what was waiting there.
    async state([mounts, awaited]) {
      await new Promise(done => setTimer(done));
      const began = now(), state = {
        changes,
        animating: animating / 1000,
        waiting: timers.size > 0 || document.readyState === "loading",
        computing: unanswered.size > 0,
        empty: !document.body || ![document.body, ...document.querySelectorAll(mounts)].every(hasContent),
        found: !awaited || select(awaited).length > 0,
      };
      watching += now() - began;
      return {...state, watching: watching / 1000};
    },
    step: async ([selectors, scrolling]) => click(selectors) || (scrolling && await scroll()),
    read([limit]) {
      select("noscript").forEach(node => node.remove());
      let top = document.documentElement;
      if (top && roots().length > 1) top = flattened(top, document.implementation.createHTMLDocument());
      const markup = (document.doctype ? "<!DOCTYPE html>" : "") + (top?.outerHTML ?? "");
      const links = select("a[href], area[href]").map(link => link.href).filter(href => typeof href === "string");
      return {markup: markup.length > limit ? null : markup, links: [...new Set(links)], location: location.href};
    },
  })});
})();
