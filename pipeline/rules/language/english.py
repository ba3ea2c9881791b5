"""What the grammar knows of English words, beyond the parts of speech in a dictionary."""


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


SINGULAR_DETERMINERS = _words("a an one this another each every")
DETERMINERS = SINGULAR_DETERMINERS | _words(
    """the these those my your his her its our their 's some any both all several many few two three
    four five six seven eight nine ten eleven twelve"""
)
PRONOUNS = _words(
    """i you he she it we they me him us them himself herself itself themselves something someone
    somebody anything nothing everyone"""
)
PREPOSITIONS = _words(
    """about above across after against along alongside amid amidst among amongst around at atop
    away before behind below beneath beside besides between beyond by despite down during for from
    in inside into like mid midair near next of off on onto out outside over past per than through
    thru to together toward towards under underneath up upon upside versus via vs with within"""
)
RELATIVES = _words("who that which")
CONJUNCTIONS = _words("while whilst as because when where though although since whereas")
LINKS = _words("and or but yet & + / ,")
COPULAS = _words(
    """is are was were look looks looked looking seem seems seemed appear appears appeared feel
    feels feeling become becomes became"""
)
AUXILIARIES = _words(
    """am is are was were be been being has have had do does did can could may might must shall
    should will would"""
)
NEGATIONS = _words("not no never neither nor without hardly barely")
FUNCTION_WORDS = (
    DETERMINERS | PRONOUNS | PREPOSITIONS | RELATIVES | CONJUNCTIONS | AUXILIARIES | NEGATIONS
) | _words(
    """if whether what whose whom how why there here then only just such today tonight yesterday now
    again"""
)
# What stands before one of these is a verb: "a dog eyes the ball".
OBJECT_OPENERS = _words("a an the his her its their some him them itself himself herself")
BETWEEN_NOT_AND_ADJECTIVE = _words("a an the any such that my your his her our their")

DEGREES = _words("very so too quite rather more most much extra super somewhat still also always")
# These deny the one adjective that follows.
DENIALS = _words("non un anti less least once formerly previously almost nearly")
UNITS_OF_AGE = _words("day days week weeks month months mo year years yr yrs")

# Two of these side by side are a mixture ("blue green"). Other colours name a shade ("navy blue").
BASIC_COLOURS = _words("black white red orange yellow green blue purple pink brown grey gray")
COLOURS = BASIC_COLOURS | _words(
    """amber aqua auburn beige blond blonde brindle bronze burgundy chestnut copper cream crimson
    cyan fawn fuchsia ginger gold golden indigo ivory khaki lavender lilac lime magenta maroon navy
    olive peach rust scarlet silver tan teal turquoise violet"""
)
SHADES = _words(
    """light dark bright pale deep hot dull vivid sandy baby sky jet snow royal neon pastel"""
)

# In "red haired girl" and "long sleeve shirt", the adjective describes the part.
PARTS = _words(
    """hair haired eye eyed face faced head headed skin skinned nose nosed ear eared neck necked leg
    legged foot footed tail tailed wing winged bellied billed backed breasted cheeked chested
    crested crowned throated coated furred sleeve sleeved brimmed rimmed framed roof roofed walled
    leaf leaved leafed wheel wheeled shirted hatted hearted minded natured tempered fashioned style
    styled themed"""
)
# After these, only a colour does: "white bearded man", but "young bearded man".
COLOURED_PARTS = _words("bearded clad dressed suited robed uniformed helmeted capped tiled")
# These make an adjective of the word before them: "tree lined street", "school aged children".
SUFFIXES = _words(
    """aged based covered filled flavored flavoured free friendly inspired lined loving made
    patterned powered print printed proof scented shaped sized style styled themed"""
)

# A "dark coloured dog" is dark.
RESPECTS = _words("color colour colored coloured size sized looking")

# After a hyphen, these are read as words of their own.
PHRASE_ENDS = COLOURS | RESPECTS | LINKS | {"old"}

PEOPLE = _words(
    """man woman boy girl child kid person people baby toddler teen teenager lady guy adult couple
    family mother father mom dad son daughter"""
)
# Before 's, these name a kind of goods: "a blue men's shirt".
CUSTOMERS = _words("men women children ladies")
# One adjective covers both of "young men and women".
COUNTERPARTS = {("man", "woman"), ("woman", "man"), ("boy", "girl"), ("girl", "boy")}
# A baby girl is a baby, though a dog collar is no dog.
SAME_THING = {
    "baby": _words("boy girl"),
    "puppy": _words("dog"),
    "kitty": _words("cat"),
    "church": _words("building"),
    "hotel": _words("building"),
    "school": _words("building"),
}
# An "old dog portrait", like a "portrait of an old dog", shows an old dog.
PICTURES = _words(
    """photo photograph photography picture pic image portrait closeup stock illustration drawing
    cartoon vector silhouette scene view background macro detail interior exterior facade"""
)
GROUPS = _words("group couple pair crowd bunch pack")
# Nouns that the dictionary lacks, or takes for a verb or an adverb.
NOUNS = _words(
    """t tshirt tee hoodie onesie keychain decal clipart svg printable meme logo plush figurine
    building clothing bedding training grooming housing parking home light"""
)

# Of the words that are both noun and verb, these are more often the verb after "dog" or "man".
# Those that take an object part it from an adjective: "a woman in red holding flowers".
TRANSITIVE_ACTIONS = _words(
    """bite blow carry catch chase chew climb cross cut drag drink drive eat feed fetch grab hit
    hold hug kick kiss lead lick lift make pet pick play pull push read ride shake sniff take throw
    toss touch tug use walk watch wear"""
)
ACTIONS = TRANSITIVE_ACTIONS | _words(
    """approach attempt balance bark bend bounce bound crawl crouch cry dance dash dig dive do
    embrace fall fight flip float fly frolic gallop gaze get give go grin grow hang help hide hike
    hop jog jump kneel laugh lay lean leap lie listen look lunge move nap paddle pass pause peek
    peer perch point pose pounce practice race raise reach rest return rise roll romp run rush sail
    scream share shout sing sit skate ski sleep slide smile smoke soar speed spin splash sprint
    stand stare stay step stop stretch stroll struggle surf swim swing talk travel trot try turn
    wade wait wave work wrestle yawn"""
)
# A "coming event" is new, and a "dog coming home" is not.
ONLY_BEFORE_NOUNS = _words("coming going emerging fetching following leading passing trying")


def _pairs(text: str) -> frozenset[tuple[str, ...]]:
    return frozenset(tuple(pair.split()) for pair in text.split(","))


# A hot dog is no dog, however big.
OTHER_THINGS = _pairs(
    """corn dog, gingerbread man, guinea pig, hot dog, power plant, prairie dog, sea horse,
    sea lion, snow man, spider man, teddy bear"""
)
# Names and idioms whose first word describes nothing.
IDIOMS = _pairs(
    """big apple, big top, cold shoulder, golden retriever, great dane, high school,
    hot rod, little league, red panda"""
)
# These are names where they have capitals, even in a title.
NAMES = _pairs(
    """Big Bird, Black Sea, Dead Sea, Great Wall, Green Bay, Little Rock, Long Beach, Long Island,
    Red Sea, Red Square, White House"""
)
# These are plain enough alone, but the first word goes no further: "a small town girl".
COMPOUNDS = IDIOMS | _pairs(
    """big ben, big city, big sur, black friday, black forest, black tie, blue ridge, good friday,
    good looking, good luck, good morning, good night, grand canyon, grand prix, great britain,
    great lake, great pyrenees, happy anniversary, happy birthday, happy christmas, happy easter,
    happy halloween, happy holiday, happy hour, happy new, happy thanksgiving, happy valentine,
    high rise, hot air, new age, new balance, new born, new delhi, new england, new hampshire,
    new jersey, new mexico, new orleans, new south, new world, new year, new york, new zealand,
    old english, old navy, old school, old time, old west, old world, red carpet, red cross,
    red light, red sox, small town, wild west"""
)
