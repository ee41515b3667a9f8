name: clawrun
description: "Build and install clawrun, so that later steps can use `shell: clawrun {0}`."
inputs:
  profile:
    description: The profile of those steps, by name or path.
    default: ci
runs:
  using: composite
  steps:
    - shell: bash
      env:
        PROFILE: ${{ inputs.profile }}
      # Not in ~/.local/bin or RUNNER_TEMP, which those steps can write to.
      run: |
        prefix=$HOME/.local/opt/clawrun
        GOTOOLCHAIN=auto make -C "$GITHUB_ACTION_PATH" install PREFIX="$prefix" BIN="$RUNNER_TEMP/clawrun-build"
        if [ "$(cat /proc/sys/kernel/apparmor_restrict_unprivileged_userns 2>/dev/null)" = 1 ]; then
          "$prefix/bin/clawrun" doctor --apparmor | sudo apparmor_parser -r
        fi
        CLAWRUN_PROFILE=$PROFILE "$prefix/bin/clawrun" doctor
        echo "$prefix/bin" >>"$GITHUB_PATH"
        echo "CLAWRUN_PROFILE=$PROFILE" >>"$GITHUB_ENV"
