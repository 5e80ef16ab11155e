name: Real Talos

on:
  schedule:
    - cron: "47 2 * * *"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  stories:
    name: ${{ matrix.chain }} on ${{ matrix.talos.from }}
    runs-on: ubuntu-latest
    timeout-minutes: 150
    strategy:
      fail-fast: false
      matrix:
        chain: [pair, trio]
        talos:
          - {from: v1.12.10, to: v1.12.11}
          - {from: v1.13.8, to: v1.13.9}
          - {from: v1.14.0-beta.1, to: v1.14.0-rc.1}
    env:
      TALOS: ${{ matrix.talos.from }}
      UPGRADE_TO: ${{ matrix.talos.to }}
      STORIES: ${{ matrix.chain }}
      # The Image Factory's empty schematic. Its installer is the only one that 1.14 has.
      SCHEMATIC: 376567988ad370138ad8b2698212367b8edcb69b5fd68c80be1f2ec7d603b4ba
    steps:
      - uses: actions/checkout@v5
        with: {persist-credentials: false}
      - uses: actions/setup-go@v6
        with: {go-version-file: go.mod}
      - name: Install QEMU
        run: |
          sudo apt-get update
          sudo apt-get install --yes --no-install-recommends qemu-system-x86 ovmf dnsmasq-base slirp4netns iptables
          test -e /dev/kvm
      - name: Download the ISO
        run: curl --fail --location --retry 5 --output "$RUNNER_TEMP/talos.iso" "https://factory.talos.dev/image/$SCHEMATIC/$TALOS/metal-amd64.iso"
      - name: Run the stories
        run: >-
          sudo --preserve-env env "PATH=$PATH" make real MEDIA="$RUNNER_TEMP/talos.iso" UPLINK=1
          KUBERNETES=v1.34.3 KUBERNETES_TO=v1.35.4 LOGS=.real RECORD=.real/recordings
      # The projects beside the logs hold the clusters' secrets, and are left out.
      - name: Collect the logs
        if: always()
        run: |
          sudo chown -R "$USER" .real
          cat .real/results.md >>"$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: ${{ matrix.chain }}-${{ matrix.talos.from }}
          include-hidden-files: true
          path: |
            .real/results.md
            .real/*/*.log
            .real/recordings
