const form = document.getElementById("filters");
const details = document.getElementById("details");
const every = (selector, within = document) => [...within.querySelectorAll(selector)];

function filter() {
  const chosen = every("select", form).map((select) => select.value).filter(Boolean);
  const matches = (tags) => chosen.every((tag) => tags.split(" ").includes(tag));
  for (const group of every(".group", details)) {
    const rows = every("[data-tags]", group);
    group.hidden = rows.length > 0 && !rows.some((row) => matches(row.dataset.tags));
    if (rows.length > 0 && group.matches("details")) group.open = chosen.length > 0;
  }
  for (const row of every("[data-tags]", details)) row.hidden = !matches(row.dataset.tags);
  const cases = every("[data-case]");
  const shown = cases.filter((one) => matches(one.dataset.case));
  form.querySelector("output").value = `${shown.length} of ${cases.length} cases`;
}

form.addEventListener("change", filter);
filter();
