const incidents = [...document.querySelectorAll(".incident")];
const [filter, shown, download] = ["filter", "shown", "download"].map((id) => document.getElementById(id));
const marks = new Map();

filter.addEventListener("input", () => {
  const words = filter.value.toLowerCase().split(/\s+/);
  for (const incident of incidents) {
    const text = incident.textContent.toLowerCase();
    incident.hidden = !words.every((word) => text.includes(word));
  }
  const count = incidents.filter((incident) => !incident.hidden).length;
  shown.textContent = count < incidents.length ? `${count} of ${incidents.length} shown` : "";
});

for (const incident of incidents) {
  const buttons = incident.querySelectorAll(".marks button");
  for (const pressed of buttons) {
    pressed.addEventListener("click", () => {
      if (marks.get(incident.id) === pressed.value) marks.delete(incident.id);
      else marks.set(incident.id, pressed.value);
      for (const button of buttons) button.ariaPressed = marks.get(incident.id) === button.value;
      download.disabled = marks.size === 0;
      download.textContent = `Download feedback${marks.size ? ` (${marks.size})` : ""}`;
    });
  }
}

download.addEventListener("click", () => {
  const lines = [["incident", "verdict"], ...marks].map((cells) => `${cells.join(",")}\n`);
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob(lines, { type: "text/csv" }));
  link.download = "feedback.csv";
  link.click();
});
