"""What a segment is given and may make, and what counts as its failure. They run on this machine."""

import os

from test_pipelines import segment, start, status, wait


def tree(directory):
    """Each file's text, and None for each directory."""
    paths = sorted(directory.rglob("*"))
    return {str(path.relative_to(directory)): None if path.is_dir() else path.read_text() for path in paths}


def commands(*lines):
    return [{"name": f"s{index}", "run": line} for index, line in enumerate(lines)]


def test_subdirectories_are_items_and_not_code(cjs):
    for name in ("in/one/a", "in/one/deep/.b", "in/file", "elsewhere/c"):
        cjs.write(name, f"{name}\n")
    (cjs.work / "in/one/link").symlink_to(cjs.work / "elsewhere/c")
    (cjs.work / "in/empty").mkdir()
    copy = 'test -z "$(ls in 2>/dev/null)"; cp -R "$IN" "$OUT"'
    wait(cjs, start(cjs, [], *commands(copy, copy), input="in"))
    assert tree(cjs.work / "p-out") == tree(cjs.work / "in")


def test_a_file_that_the_code_links_to_goes_along_unless_it_is_a_key(cjs):
    for name, text in {"model": "one\n", "key": "-----BEGIN PRIVATE KEY-----\n"}.items():
        cjs.write(f"../beside/{name}", text)
        (cjs.work / name).symlink_to(f"../beside/{name}")
    chain = commands('test ! -e key; cat model >"$OUT"')
    wait(cjs, start(cjs, ["a"], *chain))
    assert tree(cjs.work / "p-out") == {"a": "one\n"}
    cjs.write("../beside/model", "two\n")
    cjs.run("cjs", "pipeline", "run", "p.yaml", "--wait")
    assert tree(cjs.work / "p-out") == {"a": "two\n"}


def test_a_segment_may_rename_its_item_or_make_several_files_and_all_come_home(cjs):
    chain = commands(
        'cp "$IN" "${OUT%.png}.jpg"',
        'cp "$IN" "$OUT"; echo "${IN##*/}" >"${OUT%.jpg}.json"; echo litter >"$IN.tmp"',
        'cat "$IN" "${IN%.jpg}.json" >"${OUT%.jpg}.txt"; echo "$CJS_ITEM was seen" >&2',
    )
    wait(cjs, start(cjs, ["a.png", "b.png"], *chain))
    assert tree(cjs.work / "p-out") == {
        "a.json": "a.jpg\n",
        "a.txt": "a.png\na.jpg\n",
        "b.json": "b.jpg\n",
        "b.txt": "b.png\nb.jpg\n",
    }
    assert cjs.run("cjs", "pipeline", "log", "1", "b.png").stdout.splitlines()[1:] == ["b.png was seen"]
    assert "a.png: a.png was seen\n" in cjs.run("cjs", "pipeline", "log", "1").stdout

    parts = commands('echo 1 >"$OUTDIR/x"; echo 2 >"$OUTDIR/y"', 'cat "$IN"/* >"$OUT"')
    wait(cjs, start(cjs, ["item"], *parts, name="q"))
    assert tree(cjs.work / "q-out") == {"item": "1\n2\n"}


def test_two_items_cannot_make_one_name(cjs):
    run = start(cjs, ["a.png", "a.jpg"], *commands('cp "$IN" "${OUT%.*}.txt"'))
    assert wait(cjs, run, check=False).returncode == 1
    ((loser, cause),) = status(cjs, run)["set_aside"].items()
    (winner,) = {"a.png", "a.jpg"} - {loser}
    assert (cause, tree(cjs.work / "p-out")) == (f"it makes a.txt, as {winner} does", {"a.txt": f"{winner}\n"})


def test_a_second_try_starts_from_the_same_input_and_code(cjs, shared):
    cjs.write("tally", "")
    edit = f"""sed -i 's/$/!/' "$IN"; echo used >>tally; echo x >>litter; echo part >>"$OUT"
        ! mkdir {shared.path}/failed-$CJS_ITEM 2>/dev/null || exit 1
        cat "$IN" tally litter >>"$OUT" """
    wait(cjs, start(cjs, ["a", "b", "c"], *commands(edit)))
    assert tree(cjs.work / "p-out") == {item: f"part\n{item}!\nused\nx\n" for item in "abc"}
    assert (cjs.work / "p-in/a").read_text() == "a\n"


def test_a_failure_inside_a_pipe_fails_the_item_but_a_reader_that_has_had_enough_does_not(cjs):
    cases = {
        "missing": 'missing-program "$IN" | gzip >"$OUT"',
        "substituted": 'x=$(false | cat; echo); echo >"$OUT"',
        "after-head": 'yes | head -1 >"$OUT"; (false; true); true',
        "piped-to-head": '{ yes; exit 4; } | head -1 >"$OUT"; false | head -1',
        "head": 'yes | head -1 >"$OUT"',
        "heads": 'x=$(yes | head -1); yes "$x" | head -1 >"$OUT"; set +e; false; true',
        "excused": 'false | cat >"$OUT" || echo y >"$OUT"',
    }
    script = "case $CJS_ITEM in\n" + "".join(f"{name}) {line} ;;\n" for name, line in cases.items()) + "esac"
    run = start(cjs, cases, *commands(script), tries=1)
    assert wait(cjs, run, check=False).returncode == 1
    assert tree(cjs.work / "p-out") == dict.fromkeys(["excused", "head", "heads"], "y\n")
    assert "exit status 127" in status(cjs, run)["set_aside"]["missing"]
    assert "missing-program: command not found" in cjs.run("cjs", "pipeline", "log", run, "missing").stdout


def test_large_code_is_shared_by_the_slots_and_what_an_item_leaves_running_is_ended(cjs):
    cjs.write("models/large", b"m" * 9_000_000)
    run = start(cjs, ["a", "b"], *commands('setsid sleep 1000 & echo $! $(wc -c <models/large) >"$OUT"'))
    wait(cjs, run)
    for text in tree(cjs.work / "p-out").values():
        pid, size = text.split()
        assert size == "9000000"
        assert not os.path.exists(f"/proc/{pid}/cwd")


def test_an_input_that_cannot_be_read_is_set_aside(cjs):
    cjs.write("p-in/circle/file", "")
    (cjs.work / "p-in/circle/up").symlink_to(".")
    run = start(cjs, ["good"], segment("a"))
    assert wait(cjs, run, check=False).returncode == 1
    assert "Too many levels" in status(cjs, run)["set_aside"]["circle"]
    assert list(tree(cjs.work / "p-out")) == ["good"]
