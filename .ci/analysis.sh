# Sourced by .ci/run: the outside readers, the browser and the notebook kernel that tests/analysis uses.
if ! command -v chromium >/dev/null; then
  apt-get update -qq
  DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends chromium >/dev/null
fi
python3 -m pip install -q -r notebooks/requirements.txt -r tests/analysis/requirements.txt
