version: "2"
run:
  build-tags: [servers]
linters:
  default: standard
  enable: [errorlint, misspell, revive, unconvert]
  settings:
    misspell:
      ignore-rules: [flavour, colour]
  exclusions:
    presets: [std-error-handling]
formatters:
  enable: [gofmt]
