# Tests a destructive script on the checkout, and gets the checkout back for the next step.
on: push
jobs:
  clean-script:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v5
      - uses: ./ # in another repository, clawrun's OWNER/NAME@REF

      - id: clean
        shell: clawrun {0}
        run: |
          set -eo pipefail
          rm -r docs
          echo "operation=$CLAWRUN_OP" >>"$GITHUB_OUTPUT"

      - name: Check what it did, and take that back
        shell: bash
        env:
          OPERATION: ${{ steps.clean.outputs.operation }}
        run: |
          test ! -e docs
          clawrun show "$OPERATION" >>"$GITHUB_STEP_SUMMARY"
          rollback "$OPERATION"
          test -d docs
