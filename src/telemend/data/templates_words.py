"""Words that say what happened, and so are no sign of a line's variable part.

Saved templates are matched with the help of this list: changing it needs a migration of model files.
"""

_GRAMMAR = """
about after again against all already an and any are as at available be because been before being below between but by
can cannot could did do does down during each for from had has have if in into is it its last least more most must
new next no none nor not now of off ok old on once only or other out over per same should since so still such than that
the then there this through to too under until up upon via was were when where which while with within without would yet
"""
_VERBS = """
abort accept access acquire activate add alert allocate allow answer append apply assign attach attempt authenticate
authorize bind block boot build cache call cancel change check clean clear close commit complete configure connect
consume copy corrupt count crash create deactivate decrease delete deny deploy destroy detach detect disable disconnect
download drain drop enable end enter evict exceed execute exist exit expire export fail fetch filter find finish flush
free generate get grant halt handle ignore import increase init initialize insert install interrupt invoke join kill
launch leave list listen load lock log login logout lookup map match merge migrate miss modify mount move open parse
pass pause ping poll post process produce publish pull purge push put query queue reach read reboot receive reconnect
recover refresh refuse register reject release reload remove rename repair replace replicate report request require
reset resolve restart restore resume retry return revoke rollback rotate run save scan schedule search select send serve
set shutdown sign skip sleep start stop store submit subscribe succeed suspend switch sync terminate throttle transfer
try unlock unmount update upgrade upload use validate verify wait wake warn write
"""
_STATES = """
absent active alive bad broken built busy clean critical dead debug degraded done empty false fast fatal forbidden found
full good healthy high hit idle illegal inactive incorrect invalid large left lost low normal null offline online
pending present ready remote local sent slow small stale successful successfully true unable unauthorized unavailable
unexpected unhealthy unknown unreachable valid written wrong
"""
_TURNS = "up down on off no not error failure timeout warning panic"
_THINGS = """
account address buffer byte certificate client code command config connection cpu data database device directory disk
error event exception failure file group header host id index info input instruction job key keyboard-interactive limit
line link memory message mode name network node object order output packet page panic password path permission port
publickey record resource response result server service session signal size socket space state status success system
table task thread time timeout token transaction type user value version warning worker
"""


def _forms(verb: str) -> list[str]:
    stems = (verb.removesuffix("e"), verb + verb[-1], verb.removesuffix("y") + "i")
    return [verb, verb + "s", *(stem + ending for stem in stems for ending in ("ed", "es", "ing"))]


# Even where a template has a wildcard, these words make a line of another kind.
OUTCOMES = frozenset(
    [*_STATES.split(), *_TURNS.split()]
    + [form for verb in _VERBS.split() for form in _forms(verb) if form.endswith(("ed", "ing"))]
)
PLAIN = frozenset(
    [*_GRAMMAR.split(), *_STATES.split()]
    + [form for verb in _VERBS.split() for form in _forms(verb)]
    + [thing + ending for thing in _THINGS.split() for ending in ("", "s")]
)
