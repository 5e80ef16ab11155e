version: "2"
run:
  timeout: 15m
linters:
  default: standard
  # make lint runs go vet itself.
  disable: [govet]
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - errorlint
    - gocritic
    - gosec
    - misspell
    - nilerr
    - noctx
    - nolintlint
    - revive
    - unconvert
    - usestdlibvars
  settings:
    depguard:
      rules:
        retry:
          files: ["!**/internal/wait/*.go", "!**/internal/lab/**"]
          deny: [{pkg: k8s.io/client-go/util/retry, desc: it takes a call that timed out for a success; use wait.Retry}]
    gosec:
      # The rest flag what this program is for: running commands and opening
      # files that its user names.
      includes: [G402, G501, G505]
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    presets: [std-error-handling]
formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/talward/talward]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
