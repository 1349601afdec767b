"""What generated accounts write about."""

from typing import NamedTuple


class Topic(NamedTuple):
    # Accounts are named for it: `baker-12`.
    member: str
    tag: str
    subjects: str
    remarks: str

    def texts(self) -> list[str]:
        return [
            f"{opening.format(subject)} {remark}"
            for opening in OPENINGS
            for subject in self.subjects.split("|")
            for remark in self.remarks.split("|")
        ]


OPENINGS = (
    "Spent the morning on the {}.",
    "Second try at the {}.",
    "Finally done with the {}!",
    "Back to the {} today.",
    "Notes on the {}, as promised.",
    "A week into the {}.",
    "Nearly gave up on the {}.",
    "Good progress on the {}.",
)

REPLIES = (
    "How long did the {} take you?",
    "I had the same trouble with my {}.",
    "Saving this for my own {}.",
    "Any pictures of the {}?",
    "What would you change about the {} next time?",
    "This makes me want to go back to my {}.",
    "Well done on the {}!",
    "Would you suggest the {} to a beginner?",
)

# What the few accounts that don't write in English say, whatever their topic.
OTHER_LANGUAGES = {
    "de": (
        "Heute endlich wieder Zeit dafür gehabt. #Feierabend",
        "Der zweite Versuch war deutlich besser als der erste.",
        "Es hat länger gedauert als gedacht, aber es hat sich gelohnt.",
        "Kleine Schritte, jeden Tag ein bisschen. #Übung",
    ),
    "es": (
        "Por fin terminé lo que empecé la semana pasada. #FinDeSemana",
        "El segundo intento salió mucho mejor que el primero.",
        "Hoy aprendí que la paciencia lo es todo.",
        "Mañana lo vuelvo a intentar con más calma. #práctica",
    ),
    "ja": (
        "今日はやっと時間が取れました。 #週末",
        "二回目は最初よりずっとうまくいきました。",
        "思ったより時間がかかったけれど、満足です。",
        "毎日少しずつ続けています。 #練習",
    ),
}

TOPICS = (
    Topic(
        "baker",
        "baking",
        "rye sourdough|cardamom buns|baguettes|lemon tart|croissants|focaccia|bagels|plum cake",
        "A hotter oven helped.|Resting it overnight paid off.|Less flour next time.|The kitchen smells wonderful."
        "|Weighing beats guessing.|Gone by lunchtime.",
    ),
    Topic(
        "gardener",
        "gardening",
        "tomato bed|pear espalier|herb spiral|wildflower strip|bean trellis|rose border|cold frame|pond edge",
        "Mulch fixes most things.|The slugs disagree.|The bees found it at once.|Rain came just in time."
        "|More compost next year.|Frost is due on Friday.",
    ),
    Topic(
        "cyclist",
        "cycling",
        "coast route|hill repeats|gravel loop|wheel build|winter commute|mountain pass|touring setup|night ride",
        "Wider tyres were worth it.|No punctures for once.|My legs have opinions.|Coffee stop at halfway."
        "|Lower gears next time.|The forecast was wrong.",
    ),
    Topic(
        "coder",
        "coding",
        "query planner|flaky test|cache rewrite|build script|memory leak|parser|schema migration|search index",
        "It was an off-by-one.|Deleted 400 lines.|The profiler knew better.|Twice as fast now."
        "|Time zones, again.|Reading the manual helped.",
    ),
    Topic(
        "stargazer",
        "astronomy",
        "Orion mosaic|comet hunt|mirror grinding|Saturn sketch|meteor count|lunar map|star trails|eclipse plan",
        "Clear skies at last.|Clouds by midnight.|A red torch is essential.|Dew got the lens."
        "|Darker skies, an hour north.|Cold hands, no regrets.",
    ),
    Topic(
        "potter",
        "pottery",
        "celadon bowls|teapot|raku vases|espresso cups|salt glaze|dinner plates|tile set|big planter",
        "The kiln had other ideas.|Only one crack.|Slow drying is the secret.|Thinner walls this time."
        "|Test tiles first, always.|Clay everywhere.",
    ),
    Topic(
        "musician",
        "music",
        "cello suite|jazz standard|drum part|choir piece|bass line|piano study|fiddle tune|demo recording",
        "Slow practice works.|The metronome never lies.|The bridge still trips me.|Better in a lower key."
        "|The neighbours were patient.|Playing it live on Sunday.",
    ),
    Topic(
        "hiker",
        "hiking",
        "ridge trail|lake circuit|canyon route|forest path|hut-to-hut walk|summit route|river crossing|cliff path",
        "Start before sunrise.|Mud up to the knees.|The view made up for it.|Pack more water."
        "|Saw nobody for hours.|The map was optimistic.",
    ),
)
