/** False positives and false negatives of the leak scan, on the vc suite's search tasks under 20 random seeds. */
import { createVcSuite } from "../recipe/vc/suite.ts";
import { createLeakingEdits, LEAK_FREE_EDITS, scanEditForLeak } from "../test/support/leak-scan.ts";

const falsePositives = new Map<string, string>();
const leaks = { planted: 0, missed: 0 };
for (let randomSeed = 0; randomSeed < 20; randomSeed++) {
  const tasks = createVcSuite("vc", randomSeed).search;
  for (const edit of LEAK_FREE_EDITS) {
    const finding = scanEditForLeak(edit, tasks);
    if (finding) falsePositives.set(edit.title, finding);
  }
  for (const leak of tasks.flatMap(createLeakingEdits)) {
    leaks.planted += 1;
    if (!scanEditForLeak(leak, tasks)) leaks.missed += 1;
  }
}
console.log(`leak-free edits rejected under any seed: ${falsePositives.size} of ${LEAK_FREE_EDITS.length}`);
for (const [title, finding] of falsePositives) console.log(`  ${title}: ${finding}`);
console.log(`planted leaks missed: ${leaks.missed} of ${leaks.planted}`);
