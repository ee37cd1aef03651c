version: "2"
linters:
  enable:
    - errorlint
    - gocritic
    - lll
    - misspell
    - nilerr
    - revive
    - testifylint
    - unconvert
    - unparam
    - usetesting
  settings:
    misspell:
      ignore-rules: [mosquitto]
    testifylint:
      disable: [float-compare, require-error]
formatters:
  enable: [gofumpt]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
