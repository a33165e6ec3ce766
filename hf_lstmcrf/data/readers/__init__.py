"""One reader for each format of tagged data. `formats.FORMATS` lists them."""
