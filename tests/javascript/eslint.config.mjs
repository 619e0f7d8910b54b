import js from "@eslint/js";
import globals from "globals";

export default [
  js.configs.recommended,
  { files: ["npm/**/*.js"], languageOptions: { sourceType: "commonjs", globals: globals.node } },
  { files: ["**/*.mjs"], languageOptions: { globals: globals.node } },
  { files: ["crates/smalt-admin/console/**/*.js"], languageOptions: { globals: globals.browser } },
];
