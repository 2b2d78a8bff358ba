#!/bin/sh
# Makes the dry runs that capacity.ipynb reads: study.sh [FOLDER]. SIZES and SEEDS make it larger or smaller.
set -eu
here=$(dirname "$0")
out=${1:-runs/capacity}
mkdir -p "$out"

# A b+g cell is a g cell with a b laptop in it, so that lab adds one for each access point.
for points in 1 3; do
  cat "$here/lab.toml" - >"$out/b+g-$points.toml" <<END

[[laptop]]
name = "old"
count = $points
standard = "b"
groups = ["students"]
END
  for radio in b b+g g ac; do
    for size in ${SIZES:-25 50 100 150 200 300}; do
      lab=$here/lab.toml students=$size
      if [ $radio = b+g ]; then lab=$out/b+g-$points.toml students=$((size - points)); fi
      for seed in ${SEEDS:-1 2 3}; do
        # A class that is too large fails its test, and that is a result.
        "${DOWNBEAT:-downbeat}" sim "$here/lesson.score" --lab "$lab" --seed "$seed" --allow-losses \
          --set lab.ap.standard=${radio#b+} --set lab.ap.count=$points --set lab.student.count=$students \
          --out "$out/$radio-$points-$size-$seed" >/dev/null || [ $? = 1 ]
      done
    done
  done
done
