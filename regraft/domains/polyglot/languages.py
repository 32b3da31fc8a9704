"""How each language's tests are switched on and run, with no network."""

import glob
import re
from typing import NamedTuple

NODE_MODULES = "/usr/lib/node_modules /usr/local/lib/node_modules"
JARS = (
    "junit-jupiter-*[a-z].jar junit-platform-{commons,console,engine,launcher,reporting}.jar "
    "{apiguardian-api,assertj-core,byte-buddy,picocli,univocity-parsers}.jar opentest4j*.jar"
)
CLASS_PATH = f"cd /usr/share/java; for jar in {JARS}; do printf %s: $PWD/$jar; done"


class Language(NamedTuple):
    needs: tuple[str, ...]  # files that must be under /usr or /usr/local, as patterns
    install: str
    command: str  # that runs the tests, in the exercise's folder
    passed: str  # a pattern that its output must match, since code could exit early with 0
    failing_test: str  # to be added at the end of a file of tests
    skip_mark: tuple[str, str] | None = None  # a pattern that holds a test back, and its opposite
    added_sources: str = ""  # files that an agent may add, as a pattern for the shell

    def is_installed(self) -> bool:
        return all(glob.glob(f"/usr/{n}") or glob.glob(f"/usr/local/{n}") for n in self.needs)

    def with_all_tests(self, source: bytes) -> bytes:
        if not self.skip_mark:
            return source
        return re.sub(self.skip_mark[0].encode(), self.skip_mark[1].encode(), source)


LANGUAGES = {
    "cpp": Language(
        needs=("bin/g++", "bin/cmake", "bin/make"),
        install="apt-get install g++ cmake make libboost-date-time-dev",
        command="cmake -DEXERCISM_RUN_ALL_TESTS=1 -B build . >/dev/null && make -s -C build",
        passed="^All tests passed",
        failing_test='TEST_CASE("one is two") { REQUIRE(1 == 2); }',
    ),
    "go": Language(
        needs=("bin/go",),
        install="apt-get install golang-go",
        command="CGO_ENABLED=0 go test ./...",
        passed="^ok ",
        failing_test='func TestOneIsTwo(t *testing.T) { t.Fatal("it is not") }',
    ),
    "java": Language(
        needs=("bin/javac", "share/java/junit-platform-console.jar", "share/java/assertj-core.jar"),
        install="apt-get install default-jdk-headless junit5 libassertj-core-java",
        command=f'jars=$({CLASS_PATH}); export JAVA_TOOL_OPTIONS="-Xmx512m -XX:+UseSerialGC"; '
        'javac -encoding UTF-8 -cp "$jars" -d classes $(find src -name "*.java") && '
        'java -cp "$jars:classes" org.junit.platform.console.ConsoleLauncher '
        "--scan-classpath classes --disable-banner --details=summary",
        passed=r" [1-9][0-9]* tests successful",
        failing_test="class OneIsTwoTest { @org.junit.jupiter.api.Test void holds() { "
        "org.assertj.core.api.Assertions.assertThat(1).isEqualTo(2); } }",
        skip_mark=(r"@Disabled\b(\(.*\))?", ""),
        added_sources="src/main/java/*.java",
    ),
    "javascript": Language(
        needs=("lib/node_modules/jest", "lib/node_modules/@exercism/babel-preset-javascript"),
        install="npm install --global jest@29 @exercism/babel-preset-javascript@0.2 core-js@3",
        command=f"for folder in {NODE_MODULES}; do "
        "[ -d $folder/jest ] && ln -sn $folder node_modules; done; "
        # With its usual 5 s for a test, Jest fails right answers while other tasks share the cores.
        "node node_modules/jest/bin/jest.js --runInBand --testTimeout=30000",
        passed="^Tests: .* passed",
        failing_test="test('one is two', () => { expect(1).toEqual(2); });",
        skip_mark=(r"\bx(test|it|describe)\(", r"\1("),
    ),
    "python": Language(
        needs=(),
        install="",
        command="python3 -m unittest discover -p '*_test.py'",
        passed="^OK",
        failing_test="import unittest\nclass OneIsTwoTest(unittest.TestCase):\n"
        "    def test_it(self): self.assertEqual(1, 2)",
    ),
    "rust": Language(
        needs=("bin/cargo", "bin/rustc"),
        install="apt-get install cargo-web",
        command="cargo test --offline --quiet --tests -- --include-ignored",
        passed=r"^test result: ok\. [1-9]",
        failing_test="#[test] fn one_is_two() { assert_eq!(1, 2); }",
        added_sources="src/*.rs",
    ),
}
