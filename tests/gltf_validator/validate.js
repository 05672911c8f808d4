// Prints the validator's report on a file, as JSON.
const fs = require("node:fs/promises");
const path = require("node:path");
const validator = require("gltf-validator");

const file = process.argv[2];
const read = async (name) => new Uint8Array(await fs.readFile(name));
const externalResourceFunction = (uri) => read(path.join(path.dirname(file), decodeURIComponent(uri)));

read(file)
  .then((bytes) => validator.validateBytes(bytes, { externalResourceFunction }))
  .then((report) => console.log(JSON.stringify(report)));
