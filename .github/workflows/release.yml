# A vX.Y.Z tag is released to each environment in turn, and then published. docs/deploying.md has the set-up.
name: Release

on:
  push:
    tags: ["v[0-9]+.[0-9]+.[0-9]+"]

permissions:
  contents: read

concurrency: release

defaults:
  run:
    shell: bash

env:
  TAG: ${{ github.ref_name }}
  GH_REPO: ${{ github.repository }}

jobs:
  package:
    runs-on: ubuntu-22.04 # The CLI needs a glibc as new as its builder's.
    permissions:
      actions: read
      contents: read
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - name: CI passed for this commit
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          passed=$(gh run list --workflow ci.yml --commit "$(git rev-parse HEAD)" --status success --json status --jq length)
          ((passed > 0)) || { echo "::error::CI has not passed for $TAG: run this again once it has"; exit 1; }
      - name: The version and the changelog agree with the tag
        run: |
          grep -qxF "version = \"${TAG#v}\"" Cargo.toml || { echo "::error::Cargo.toml is not at ${TAG#v}"; exit 1; }
          mkdir package
          infra/notes.sh "$TAG" >package/notes.md
      - name: Build
        env:
          ARCHITECTURE: ${{ vars.ARCHITECTURE || 'x86_64' }}
        run: |
          rustup default 1.95
          rustup target add aarch64-unknown-linux-gnu
          python3 -m venv "$RUNNER_TEMP/tools"
          "$RUNNER_TEMP/tools/bin/pip" install cargo-lambda
          PATH=$RUNNER_TEMP/tools/bin:$PATH infra/package.sh package
      - uses: actions/upload-artifact@v4
        with:
          name: package
          path: package

  deploy:
    needs: package
    runs-on: ubuntu-24.04
    strategy:
      # One at a time, in order, and none after a failure.
      max-parallel: 1
      fail-fast: true
      matrix:
        environment: ${{ fromJSON(vars.ENVIRONMENTS || '["staging", "prod"]') }}
    environment: ${{ matrix.environment }}
    permissions:
      contents: read
      id-token: write
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v5
        with:
          name: package
          path: package
      - run: |
          pipx install aws-sam-cli==1.170.0
          sudo tar -xzf package/superdispatch-*.tar.gz -C /usr/local/bin superdispatch
      - uses: aws-actions/configure-aws-credentials@v5
        with:
          role-to-assume: ${{ vars.AWS_ROLE }}
          aws-region: ${{ vars.AWS_REGION }}
          role-duration-seconds: 7200
      - run: infra/release.sh "$ENVIRONMENT" "$TAG"
        env:
          ENVIRONMENT: ${{ matrix.environment }}
          PACKAGE: package

  publish:
    needs: deploy
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v5
        with:
          name: package
      - run: gh release create "$TAG" --verify-tag --notes-file notes.md SHA256SUMS ./*.tar.gz ./*.zip ./*.yaml
        env:
          GH_TOKEN: ${{ github.token }}
