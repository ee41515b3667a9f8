// The tools' side in the page. It runs in a world of its own, which the page's scripts cannot
// alter. Each function returns part of a call.Result.
key => {
  const longestText = 50000, longestValue = 2000, mostListed = 100;
  const controls = 'button, summary, input[type=button], input[type=submit], [role=button], [role=tab], [aria-expanded], [onclick]';
  const inputs = 'input:not([type=hidden], [type=button], [type=submit], [type=reset], [type=image]), select, textarea';
  const badSelector = Symbol();

  const tidy = text => (text ?? '').replace(/\s+/g, ' ').trim();
  // Case, and arrows or colons around the words, make no difference. All else does.
  const bare = text => tidy(text).toLowerCase().replace(/^[^\p{L}\p{N}]+|[^\p{L}\p{N}+#]+$/gu, '') || tidy(text);
  const visible = element => element.checkVisibility({visibilityProperty: true}) && element.getClientRects().length > 0;
  const textOf = element => tidy(element.innerText ?? element.textContent);
  const innermost = elements => elements.filter(outer => !elements.some(inner => inner !== outer && outer.contains(inner)));

  function roots(root = document) {
    return [root, ...[...root.querySelectorAll('*')].flatMap(element => element.shadowRoot ? roots(element.shadowRoot) : [])];
  }
  const all = selector => roots().flatMap(root => [...root.querySelectorAll(selector)]);
  const shown = selector => all(selector).filter(visible);

  function select(selector) {
    try {
      return selector.split('>>>').reduce((hosts, part) => hosts ? hosts.flatMap(host => [...host.shadowRoot?.querySelectorAll(part) ?? []]) : all(part), null);
    } catch {
      throw {[badSelector]: selector};
    }
  }

  function sourceOf(element) {
    const root = element.getRootNode(), steps = [];
    for (let at = element; at; at = at.parentElement) {
      const id = at.getAttribute('id');
      if (id && root.querySelectorAll('#' + CSS.escape(id)).length === 1) {
        steps.unshift('#' + CSS.escape(id));
        break;
      }
      const alike = [...at.parentNode.children].filter(other => other.localName === at.localName);
      steps.unshift(CSS.escape(at.localName) + (alike.length > 1 ? `:nth-of-type(${alike.indexOf(at) + 1})` : ''));
      if (at === document.body) break;
    }
    return (root.host ? sourceOf(root.host) + ' >>> ' : '') + steps.join(' > ');
  }

  const captionOf = control => textOf(control) || tidy(control.getAttribute('aria-label') ?? control.value ?? control.title);
  const ownText = label => tidy([...label.childNodes].filter(node => !node.matches?.(inputs)).map(node => node.textContent).join(' '));
  function labelsOf(input) {
    const pointed = tidy(input.getAttribute('aria-labelledby')).split(' ').map(id => input.getRootNode().getElementById(id)?.textContent);
    const group = input.type === 'radio' ? [input.closest('fieldset')?.querySelector('legend')?.textContent] : [];
    return [...[...input.labels ?? []].map(ownText), ...pointed, input.getAttribute('aria-label'), input.placeholder, input.name, input.id, ...group].map(tidy).filter(Boolean);
  }
  function contentOf(element) {
    if (!element.matches(inputs)) return element.localName === 'meta' ? element.content : textOf(element);
    if (element.type === 'checkbox' || element.type === 'radio') return String(element.checked);
    if (element.type === 'password') return '*'.repeat(element.value.length);
    return element.localName === 'select' ? [...element.selectedOptions].map(option => tidy(option.label)).join(', ') : element.value;
  }

  function begin() {
    const result = {url: location.href, title: tidy(document.title).slice(0, 300), values: [], uncertain_items: []};
    let room = 2 * longestText;
    const doubt = text => result.uncertain_items.includes(text) || result.uncertain_items.push(text);
    return {
      result, doubt,
      add(name, value, element, url, longest = longestValue) {
        if (room <= 0) return doubt('there was more than a result can hold, and the rest is left out');
        if (value.length > longest) doubt(`${name} has ${value.length} characters, of which only the first ${longest} are given`);
        const found = {name, value: value.slice(0, longest).toWellFormed(), url: url?.slice(0, longestValue), source: sourceOf(element).slice(-longestValue)};
        room -= JSON.stringify(found).length;
        result.values.push(found);
      },
      block(reason, message) {
        const buttons = new Set(shown(controls).slice(0, mostListed).map(control => captionOf(control).slice(0, 100)).filter(Boolean));
        return {...result, reason, message, visible_buttons: [...buttons]};
      },
      frames() {
        const count = shown('iframe, frame').length;
        if (count) doubt(`the page has ${count} frame(s), whose content was not read`);
      },
    };
  }

  const tool = work => argument => {
    const page = begin();
    try {
      return work(page, argument) ?? page.result;
    } catch (failure) {
      if (failure[badSelector] === undefined) throw failure;
      return page.block('bad_selector', `${JSON.stringify(failure[badSelector])} is not a CSS selector; correct it`);
    }
  };

  const bodyOf = () => document.body ?? document.documentElement;
  const pageText = () => [bodyOf().innerText ?? bodyOf().textContent, ...roots().slice(1).flatMap(root => [...root.children].filter(visible).map(textOf))].join('\n').trim();

  // Vite shows a failed build in an element of its own, and does not log it.
  function appearance() {
    const overlay = document.querySelector('vite-error-overlay');
    const part = selector => overlay.shadowRoot?.querySelector(selector)?.textContent.trim().slice(0, 2 * longestValue).toWellFormed() ?? '';
    return {blank: !pageText(), overlay: overlay && {text: `${part('.message')}\n${part('.frame')}`.trim(), source: part('.file') || sourceOf(overlay)}};
  }

  // Vite tells only the pages that are connected when a build fails, and a page that is still loading may not be.
  // A second request makes it fail again.
  function rebuild({url, header}) {
    if (!document.querySelector('script[src$="/@vite/client"]') || !url.startsWith(location.origin + '/')) return false;
    fetch(url, {headers: {[header]: '1'}}).catch(() => {});
    return true;
  }

  function inspect(page) {
    const body = bodyOf(), text = pageText();
    if (text) page.add('text', text, body, undefined, longestText); else page.doubt('the page shows no text');
    for (const [name, selector, read] of [
      ['heading', 'h1, h2, h3', textOf], ['button', controls, captionOf],
      ['field', inputs, input => `${labelsOf(input)[0] ?? ''} (${input.type})`], ['link', 'a[href]', captionOf],
    ]) {
      const found = shown(selector);
      if (found.length > mostListed) page.doubt(`the page has ${found.length} ${name}s, of which only the first ${mostListed} are listed`);
      for (const element of found.slice(0, mostListed)) page.add(name, read(element), element, name === 'link' ? String(element.href) : undefined, 200);
    }
    page.frames();
  }

  // Returns pairs of an element and its value, for each place where the page puts this label before one.
  function labelled(name) {
    const wanted = bare(name), is = text => bare(text) === wanted;
    const found = shown(inputs).filter(input => labelsOf(input).some(is) && (input.type !== 'radio' || input.checked))
      .map(input => [input, input.type === 'radio' ? labelsOf(input)[0] : contentOf(input)]);
    for (const element of all('meta[name], meta[property], [itemprop]')) {
      if (['name', 'property', 'itemprop'].some(attribute => element.getAttribute(attribute)?.toLowerCase() === wanted) && (element.localName === 'meta' || visible(element))) {
        found.push([element, contentOf(element)]);
      }
    }
    const holders = all('body *, :host *').filter(element => element.textContent.length < longestValue && element.textContent.toLowerCase().includes(wanted.split(' ')[0]) && visible(element) && !element.control);
    for (const label of holders.filter(element => is(textOf(element)))) {
      const next = label.nextElementSibling, row = label.parentElement;
      if (label.localName === 'th' && [...row.children].every(cell => cell.localName === 'th')) {
        for (const other of label.closest('table').rows) {
          const cell = other.cells[label.cellIndex];
          if (other !== row && cell && visible(cell) && other.cells.length === row.cells.length) found.push([cell, textOf(cell)]);
        }
      } else if (next && visible(next) && !next.matches(inputs) && textOf(next) && !tidy(label.nextSibling.nodeType === Node.TEXT_NODE ? label.nextSibling.data : '').replace(/[:：]/, '') &&
          (label.matches('dt, th') || label.matches('td') && row.children.length === 2 || /[:：]$/.test(textOf(label)))) {
        found.push([next, textOf(next)]);
      }
    }
    const afterColon = element => (element.innerText ?? '').split('\n').map(line => /^([^:：]+)[:：]\s*(\S.*)$/.exec(line.trim())).find(match => match && is(match[1]))?.[2];
    for (const element of innermost(holders.filter(afterColon))) {
      if (!found.some(([other]) => element.contains(other))) found.push([element, afterColon(element)]);
    }
    return found;
  }

  function extract(page, fields) {
    for (const field of fields) {
      let found = field.selector ? select(field.selector).map(element => [element, contentOf(element)]) : labelled(field.name);
      if (field.attribute) {
        found = found.filter(([element]) => element.hasAttribute(field.attribute) && element.type !== 'password').map(([element]) => [element, element.getAttribute(field.attribute)]);
      }
      const seen = found.filter(([element]) => visible(element) || element.closest('head')), name = JSON.stringify(field.name);
      if (seen.length < found.length) page.doubt(`${name} has ${found.length - seen.length} hidden match(es), which were not read`);
      else if (!found.length) page.doubt(`${name} was not found`);
      if (seen.length > mostListed) page.doubt(`${name} has ${seen.length} matches, of which only the first ${mostListed} are given`);
      if (!field.selector && new Set(seen.map(([, value]) => value)).size > 1) page.doubt(`${name} labels several different values; a selector chooses among them`);
      for (const [element, value] of seen.slice(0, mostListed)) page.add(field.name, value, element);
    }
    if (page.result.uncertain_items.length) page.frames();
    if (!page.result.values.length) return page.block('target_not_found', 'the page shows none of these fields; inspect_page says what it has, and without a URL either tool reads a page that fills in late');
  }

  function visibleText() {
    const found = new Map();
    for (const root of roots()) {
      for (const walker = document.createTreeWalker(root, NodeFilter.SHOW_TEXT); walker.nextNode();) {
        const node = walker.currentNode, parent = node.parentElement;
        if (parent && tidy(node.data) && !parent.matches('details:not([open])') && visible(parent) && parent.getBoundingClientRect().height > 0 && !folded(parent)) found.set(node, node.data);
      }
    }
    return found;
  }
  function folded(element) {
    for (let at = element; at && at !== document.body; at = at.parentElement) {
      if (at.clientHeight === 0 && getComputedStyle(at).overflowY !== 'visible') return true;
    }
    return false;
  }

  let control, before, stopped = [], guarding = false, link;
  const frames = (outer = window) => [outer, ...Array.from({length: outer.length}, (_, i) => frames(outer[i])).flat()];
  const watched = new WeakSet();
  function guard(on) {
    guarding = on;
    stopped = [];
    for (const frame of frames()) {
      try {
        frame.dispatchEvent(new CustomEvent(key, {detail: on}));
        if (!watched.has(frame)) frame.addEventListener(key + '-dropped', event => stopped.push({request: String(event.detail), writes: true}), true);
        watched.add(frame);
      } catch {} // of another origin
    }
  }
  addEventListener('submit', event => {
    if (!guarding) return;
    event.preventDefault();
    event.stopImmediatePropagation();
    stopped.push({request: 'a form for ' + new URL(event.target.getAttribute('action') ?? '', location.href), writes: true});
  }, true);
  // This also stops what makes no request, such as going to about:blank.
  globalThis.navigation?.addEventListener('navigate', event => {
    if (!guarding || event.destination.sameDocument || event.destination.url === link && !event.formData) return;
    event.preventDefault();
    stopped.push({request: (event.formData ? 'POST ' : 'GET ') + event.destination.url, writes: Boolean(event.formData)});
  });

  function locate(page, {target, selector, allow_same_origin_links: follow}) {
    const named = elements => innermost(elements.filter(element => [captionOf(element), element.getAttribute('aria-label')].some(text => text && bare(text) === bare(target))));
    let found = selector ? select(selector).filter(visible) : named(shown(controls + ', a'));
    if (!found.length && !selector) found = named(shown('body *').filter(element => element.textContent.length < 300 && getComputedStyle(element).cursor === 'pointer'));
    const name = JSON.stringify(selector ?? target);
    if (!found.length) return page.block('target_not_found', `the page shows no control ${name}, and nothing was pressed; ask the user which is meant`);
    if (found.length > 1) {
      for (const element of found.slice(0, mostListed)) page.add('candidate', captionOf(element), element);
      return page.block('target_ambiguous', `${found.length} controls match ${name}, and none was pressed; give the selector of one`);
    }
    [control] = found;
    if (control.disabled) return page.block('target_not_found', `the control ${name} is disabled, and was not pressed`);
    const anchor = control.closest('a[href]');
    link = follow && anchor?.origin === location.origin && !anchor.hasAttribute('download') ? anchor.href : undefined;
    before = visibleText();
    page.add('pressed', captionOf(control), control, link);
  }

  function press() {
    const anchor = control.closest('a[href]');
    if (anchor) anchor.target = '_self'; // where the guard sees it
    // At the element and not at a place, where a banner might lie above it.
    for (const type of ['pointerdown', 'mousedown', 'pointerup', 'mouseup', 'click']) {
      control.dispatchEvent(new PointerEvent(type, {bubbles: true, cancelable: true, composed: true, view: window, pointerType: 'mouse', isPrimary: true}));
    }
  }

  function revealed(page) {
    const now = visibleText(), blocks = new Map();
    // A page that is drawn anew has new nodes for its old text.
    const redrawn = [...before].filter(([node, text]) => now.get(node) !== text).map(([, text]) => text);
    for (const [node, text] of now) {
      if (before.get(node) === text || control.contains(node) || redrawn.includes(text) && redrawn.splice(redrawn.indexOf(text), 1)) continue;
      let block = node.parentElement;
      while (block.parentElement && getComputedStyle(block).display === 'inline') block = block.parentElement;
      blocks.set(block, (blocks.get(block) ?? '') + ' ' + text);
    }
    for (const [block, text] of blocks) page.add('revealed', tidy(text), block);
    if (!blocks.size) page.doubt('no new text appeared');
  }

  let filling;
  const truth = value => ['true', 'yes', 'on', '1'].includes(value.toLowerCase()) ? 'true' : ['false', 'no', 'off', '0', ''].includes(value.toLowerCase()) ? 'false' : undefined;
  function plan(page, fields) {
    filling = [];
    for (const {name, selector, value = ''} of fields) {
      const is = text => bare(text) === bare(value);
      let found = selector ? select(selector).filter(element => element.matches(inputs) && visible(element)) : shown(inputs).filter(input => labelsOf(input).some(label => bare(label) === bare(name)));
      if (found.length > 1 && found.every(input => input.type === 'radio')) found = found.filter(input => is(input.value) || is(labelsOf(input)[0]));
      const [input] = found, option = [...input?.options ?? []].find(option => is(option.label) || option.value === value);
      const problem = !input ? 'is not on the page' : found.length > 1 ? `matches ${found.length} fields` : input.disabled ? 'is disabled' : input.readOnly ? 'is read-only' : input.type === 'file' ? 'takes a file' :
        input.options && !option ? `has no option ${JSON.stringify(value)} (it has ${[...input.options].slice(0, 20).map(one => tidy(one.label).slice(0, 50)).join(', ')})` : input.type === 'checkbox' && !truth(value) ? 'takes true or false' :
        input.type === 'radio' && truth(value) !== 'true' && !is(input.value) && !is(labelsOf(input)[0]) ? `has no option ${JSON.stringify(value)}` : '';
      if (problem) {
        for (const other of shown(inputs).slice(0, mostListed)) page.add('field', labelsOf(other)[0] ?? '', other);
        return page.block(found.length > 1 ? 'target_ambiguous' : 'target_not_found', `${JSON.stringify(name)} ${problem}, so nothing was filled in; the values list the page's fields`);
      }
      filling.push({name, input, option, wanted: input.type === 'radio' ? 'true' : input.type === 'checkbox' ? truth(value) : option ? tidy(option.label) : value});
    }
  }

  function fill() {
    for (const {input, option, wanted} of filling) {
      input.focus();
      if (input.type === 'checkbox' || input.type === 'radio') {
        if (String(input.checked) !== wanted) input.click();
        continue;
      }
      input.value = option?.value ?? wanted;
      for (const type of ['input', 'change']) input.dispatchEvent(new Event(type, {bubbles: true, composed: true}));
      input.blur();
    }
  }

  function check(page) {
    const risks = new Set(), nameOf = input => JSON.stringify(labelsOf(input)[0] ?? input.type);
    page.result.field_checks = filling.map(({name, input, wanted}) => {
      let actual = input.isConnected ? contentOf(input) : '';
      const secret = input.type === 'password', matches = input.isConnected && (secret ? input.value : actual) === wanted;
      if (!matches) page.doubt(`${JSON.stringify(name)} does not hold what was filled in` + (input.type === 'date' ? ', and takes YYYY-MM-DD' : ''));
      if (input.maxLength >= 0 && input.value.length > input.maxLength) risks.add(`${nameOf(input)} takes at most ${input.maxLength} characters`);
      if (input.type === 'radio' && matches) wanted = actual = labelsOf(input)[0] ?? input.value;
      if (secret || /^cc-|one-time-code/.test(input.autocomplete ?? '') || /card.?num|cvc|cvv|iban/i.test(labelsOf(input).join(' '))) risks.add(`${nameOf(input)} takes a password, a code or payment details`);
      return {name, wanted: secret ? '*'.repeat(wanted.length) : wanted, actual: actual.slice(0, longestValue), matches, source: input.isConnected ? sourceOf(input) : ''};
    });
    for (const form of new Set(filling.map(({input}) => input.form).filter(Boolean))) {
      const action = new URL(form.getAttribute('action') ?? '', location.href), members = all('input, select, textarea, button').filter(member => member.form === form);
      page.add('submits_to', `${(form.getAttribute('method') ?? 'get').toUpperCase()} ${action}`, form);
      if (action.origin !== location.origin) risks.add(`the form goes to another site, ${action.origin}`);
      if (action.protocol === 'http:' && !['localhost', '127.0.0.1', '[::1]'].includes(action.hostname)) risks.add('the form is sent unencrypted');
      for (const member of members.slice(0, mostListed)) {
        const filled = filling.some(({input}) => input === member);
        if (member.type === 'submit' && visible(member)) page.add('submit_button', captionOf(member), member);
        else if (member.type === 'hidden') risks.add(`the hidden field ${nameOf(member)} would be sent too`);
        else if (member.willValidate && !member.validity.valid) risks.add(`${nameOf(member)} is ${member.validity.valueMissing ? 'required, and empty' : 'not valid'}`);
        else if (member.type === 'checkbox' && member.checked && !filled) risks.add(`${nameOf(member)} was already ticked`);
      }
    }
    page.result.risks = [...risks];
  }

  function save() {
    const anchor = document.createElementNS('http://www.w3.org/1999/xhtml', 'a');
    Object.assign(anchor, {href: location.href, download: ''}).click();
  }

  return {
    inspect: tool(inspect), extract: tool(extract), locate: tool(locate), revealed: tool(revealed), plan: tool(plan), check: tool(check), describe: tool(() => {}),
    appearance, rebuild, guard, press, fill, save, stopped: () => stopped.slice(0, mostListed),
  };
}
