#!/bin/bash
# Trains, explores, selects and labels, round after round. Run it in a folder that holds nep.in,
# train.xyz and start.xyz. train.xyz grows, and output/nep.txt is the latest model.
#
# usage: active_learning.sh ROUNDS LABELS_A_ROUND COMMAND [options of nep_explore]
# `COMMAND in.xyz out.xyz` must write the frames of in.xyz, with their labels, to out.xyz.
set -euo pipefail
rounds=${1:?the number of rounds} labels=${2:?the labels of a round} label=${3:?a command that labels}
shift 3

nep_train
for ((done = 0, round = 1; done < rounds; round++)); do
  folder=round-$round
  [ -e "$folder/added.xyz" ] && continue # by an earlier call

  nep_explore output/nep.txt start.xyz --seed "$round" -o "$folder" "$@"
  nep_select output/nep.txt train.xyz "$folder/pool.xyz" --count "$labels" --no-asi -o "$folder"
  [ -s "$folder/selected.xyz" ] || break

  $label "$folder/selected.xyz" "$folder/labelled.xyz"
  awk 1 train.xyz "$folder/labelled.xyz" > "$folder/train.xyz" # ends a last line that is open
  mv "$folder/train.xyz" train.xyz
  mv "$folder/labelled.xyz" "$folder/added.xyz"

  nep_train --fresh
  done=$((done + 1))
done
