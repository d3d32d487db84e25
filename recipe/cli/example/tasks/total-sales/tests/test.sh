#!/bin/bash
# Runs after the agent has stopped, which never sees this directory. The reward is the number in
# reward.txt. The proposer reads what is printed here, so say what is wrong but not the answer.
reward=0
if [ ! -f /app/total.txt ]; then
  echo "/app/total.txt is missing"
elif [ "$(xargs </app/total.txt)" != 472 ]; then
  echo "/app/total.txt holds the wrong total"
else
  reward=1
fi
echo "$reward" >/logs/verifier/reward.txt
