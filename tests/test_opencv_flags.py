import pytest

from cv_premap.compat.opencv_flags import Flag, parse_flags, usage, wants_help
from cv_premap.errors import InputError

FLAGS = [
    Flag("-data", "data", str, "a folder"),
    Flag("-numPos", "num_pos", int, "a count", old_names=("-npos",)),
    Flag("-maxzangle", "angle", float, "an angle"),
    Flag("-show", "show", float, "a scale", bare=4.0),
    Flag("-inv", "inv", None, "a switch"),
    Flag("-pngoutput", None, str, "it has no use", bare=""),
]


@pytest.mark.parametrize(
    ("line", "values", "note"),
    [
        ("-data data -numPos 9 -inv", {"data": "data", "num_pos": 9, "inv": True}, None),
        ("-show -maxzangle -0.5", {"show": 4.0, "angle": -0.5}, None),
        ("-show 2 -data a=b", {"show": 2.0, "data": "a=b"}, None),
        ("-numPos=7", {"num_pos": 7}, None),
        ("maxzangle 0.5", {"angle": 0.5}, "maxzangle is taken as -maxzangle"),
        ("-NUMPOS 3", {"num_pos": 3}, "-NUMPOS is taken as -numPos"),
        ("\u2013numPos 3", {"num_pos": 3}, "\u2013numPos is taken as -numPos"),
        ("-npos 3", {"num_pos": 3}, "-npos is taken as -numPos"),
        ("-numPos 4 -npos 3", {"num_pos": 4}, "-npos 3 is ignored, because -numPos is given too"),
        ("-numPos 4 -numPos 3", {"num_pos": 3}, "-numPos is given more than once; -numPos 3 is used"),
        ("-numPos 90.5", {"num_pos": 90}, "-numPos 90.5 is taken as 90"),
        ("-pngoutput data -inv", {"inv": True}, "-pngoutput data is ignored: it has no use"),
        ("-pngoutput -inv", {"inv": True}, "-pngoutput is ignored: it has no use"),
    ],
)
def test_reads_what_tutorials_type(line, values, note):
    parsed = parse_flags(line.split(), FLAGS)
    assert (parsed.values, parsed.notes) == (values, [note] if note else [])


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("-numPoss 3", "unknown flag -numPoss; the nearest is -numPos"),
        ("-data my folder", "'folder' is not a flag.*quotes"),
        ("-data -inv", "-data needs a value"),
        ("-numPos", "-numPos needs a value"),
        ("-numPos nan", "needs a number"),
        ("-maxzangle 0,5", "with a point"),
        ("-inv=0", "takes no value"),
    ],
)
def test_refuses_the_rest(line, message):
    with pytest.raises(InputError, match=message):
        parse_flags(line.split(), FLAGS)


def test_help():
    assert wants_help([]) and wants_help(["-h"]) and not wants_help(["-h", "24"])
    text = usage("synopsis", FLAGS)
    assert "-numPos" in text and "-pngoutput" not in text
