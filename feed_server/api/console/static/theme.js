// Light or dark: the system's choice, until the user makes one.

import { button } from "./dom.js";

const STORED = "homefeed-theme";
const system = matchMedia("(prefers-color-scheme: dark)");
const isDark = () => (localStorage.getItem(STORED) ?? (system.matches ? "dark" : "light")) === "dark";

export const themeButton = button("", toggle, "quiet");

function toggle() {
  localStorage.setItem(STORED, isDark() ? "light" : "dark");
  apply();
}

function apply() {
  document.documentElement.dataset.theme = isDark() ? "dark" : "light";
  themeButton.textContent = isDark() ? "Light theme" : "Dark theme";
  dispatchEvent(new Event("theme"));
}

system.addEventListener("change", apply);
apply();
