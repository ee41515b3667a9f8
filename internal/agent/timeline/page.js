const search = document.querySelector('[type=search]');

function filter() {
  const wanted = document.querySelector('[name=class]:checked').value, words = search.value.toLowerCase();
  const has = element => element.textContent.toLowerCase().includes(words);
  for (const section of document.querySelectorAll('section')) {
    const asked = has(section.querySelector('.request .words'));
    for (const step of section.querySelectorAll('.step')) step.hidden = !step.classList.contains(wanted) || !asked && !has(step);
    const warns = wanted === 'flagged' && [...section.querySelectorAll('.warning')].some(has);
    section.hidden = !section.querySelector('.step:not([hidden])') && !warns && !(wanted === 'step' && asked);
  }
  document.getElementById('none').hidden = !!document.querySelector('section:not([hidden])');
}

async function copy(button) {
  try {
    await navigator.clipboard.writeText(button.textContent);
    button.dataset.state = 'copied';
  } catch {
    getSelection().selectAllChildren(button);
    button.dataset.state = 'press Ctrl+C';
  }
  setTimeout(() => delete button.dataset.state, 2000);
}

document.querySelector('nav').addEventListener('input', filter);
for (const button of document.querySelectorAll('.copy')) button.addEventListener('click', () => copy(button));
addEventListener('pageshow', filter);
