conjunctions: i lub oraz albo czy ani
small words: w z na do od po za o u a to ten ta nie tak on ona ja ty my wy się że ale jest co
spelled: UE USA AGH
abbreviations: {
  np.: na przykład, m.in.: między innymi, tzn.: to znaczy, tj.: to jest, tzw.: tak zwany, itd.: i tak dalej.,
  itp.: i tym podobne., ok.: około, wg: według, ds.: do spraw, im.: imienia, pt.: pod tytułem, ww.: wyżej wymieniony,
  p.n.e.: przed naszą erą., n.e.: naszej ery., br.: bieżącego roku., prof.: profesor, dr: doktor, mgr: magister,
  inż.: inżynier, ks.: ksiądz, gen.: generał, płk: pułkownik, św.: świętego, ul.: ulica, al.: aleja, pl.: plac, os.: osiedle,
  woj.: województwo, nr: numer, tel.: telefon, ur.: urodzony, zm.: zmarł, zob.: zobacz, cdn.: ciąg dalszy nastąpi.}
before numbers: {s.: strona, str.: strona, art.: artykuł, ust.: ustęp, pkt: punkt, rys.: rysunek, rozdz.: rozdział, t.: tom}
macros:
  GENITIVE: \b(?:od|do|z|ze|około|dla|bez|u|wśród|spośród|według|powyżej|poniżej|sprzed|podczas|ciągu|wieku|koło|zamiast|oprócz)
  LOCATIVE: \b(?:w|we|o|po|przy|na)
  INSTRUMENTAL: \b(?:przed|między|pomiędzy|nad|pod)
  YEAR: <(?:1\d|20)\d\d>
  FEMININE: (?:godzin|minut|sekund|osob|kobiet|książk|sztuk|złotówk|ton|stron|klas|rocznic|edycj|lig|wojn|łyż\w+|szklank|noc|dob|córk|siostr|butelk)(?:[aąęyie]|ie)\b|(?!tysiące|miesiące)\w+(?:cj[aeęi]|ść|ści|k[aę]|ce)\b
  PERSONAL: (?:ludzi|mężczyzn|chłopców|uczniów|studentów|pracowników|żołnierzy|mieszkańców|pasażerów|gości|Polaków|zawodników|turystów|uczestników|lekarzy|posłów|klientów|widzów)\b
rewrites:
  - ['((?:^|(?<=[.!?] ))(?:W|Od|Do|Po) (?:\w+ ){0,2}\d{3,4}) ?r\.', '\1 roku']
  - ['((?:^|(?<=[.!?] ))(?:W|Od|Do) [IVX]+) w\.', '\1 wieku']
  - ['(?<=\d) ?r\.', ' roku.']
  - ['(?<=[IVX]) w\.', ' wieku.']
  - ['\b([Pp]rzy|[Nn]a|[Zz]|[Dd]o|[Oo]d) ul\.', '\1 ulicy']
  - ['\b([Pp]rzy|[Ww]|[Nn]a) al\.', '\1 alei']
  - ['\b([Pp]rzy|[Nn]a) pl\.', '\1 placu']
  - ['\b([Nn]a) (?:s|str)\.(?= ?\d)', '\1 stronie']
  - ['\b([Oo]|[Pp]o) godz\.', '\1 godzinie']
  - ['\b([Oo]d|[Dd]o|[Oo]koło|ok\.) godz\.', '\1 godziny']
  - ['(?<!\d )\bgodz\.(?= ?\d)', godzina]
  - ['(?<!\d )\b(godzin(?:ie|[aąyę]) \d\d?)(?![\d.:])', '\1:00']
  - ['\b((?:godzin\w+|[Oo]|[Oo]d|[Dd]o) \d\d?)\.(\d\d)\b(?![.]\d)', '\1:\2']
ordinal: \.(?!\.)|-(?:go|ego|ty|szy|gi|ci|ta|tej|tych|te|tym|ej|y|ym|tu|ciu|u)\b
gender: masculine
cues:
  - ['_-(?:tu|ciu|u)\b', cardinal genitive]
  - ['(?:MONTH|\broku) YEAR|_(?:-e?go|\.)? MONTH|_ (?:do|i) \d\d? MONTH|_-e?go\b', ordinal genitive]
  - ['\b(?:w|we|po) (?:roku )?(?:_ roku|ROMAN (?:i [IVX]+ )?wieku|YEAR(?! \w+(?:ach|ch)\b))', ordinal locative]
  - ['INSTRUMENTAL (?:_ rok|YEAR)', ordinal instrumental]
  - ['_ roku|ROMAN wieku|GENITIVE YEAR(?! (?:\w+(?:ów|ch|ób|y|i)|lat|euro)\b)', ordinal genitive]
  - ['\blatach (?:\d+ \w* ?)?YEAR|\brok YEAR|YEAR rok\b', ordinal nominative]
  - ['\b(?:latach|lat) <\d0>', ordinal plural genitive]
  - ['\blata <\d0>', ordinal plural nominative]
  - ['_HOUR', ordinal feminine]
  - ['\b(?:na|przez|za) (?:godzinę )?_HOUR', accusative]
  - ['(?:INSTRUMENTAL|\ba) (?:godziną )?_HOUR', instrumental]
  - ['(?:GENITIVE|LOCATIVE) (?:godzin\w+ )?_HOUR', genitive]
  - ['<\d{1,3}>\.(?:,| (?-i:[a-zćłśźż]))|(?-i:<[IVX]{2,}>)|UPPER\w+ ROMAN|ROMAN (?:wiek|wojn|klas)', ordinal]
  - ['UPPER\w{2,}[^\Waeiy] ROMAN', masculine]
  - ['UPPER\w+[ay](?<!ty) ROMAN(?<!eta <II>)(?<!yna <II>)', genitive]
  - ['(?:_\.|ROMAN) (?!miejsce|piętrze|urodziny)\w+(?:i|y|ie|ce)\b', feminine genitive]
  - ['(?:_\.|ROMAN) \w+ę\b', feminine accusative]
  - ['(?:_\.|ROMAN) \w+a\b(?<!dnia)(?<!miejsca)(?<!piętra)|(?:eta|yna) ROMAN', feminine]
  - ['_\. \w+(?:o|ce)\b', neuter nominative]
  - ['LOCATIVE (?:_\.|ROMAN) \w+(?:u|e)\b', locative]
  - ['(?:_\.|ROMAN) (?:\w+u|dnia|miejsca|piętra)\b', genitive]
  - ['(?:INSTRUMENTAL|\bze?) _ \w+(?:mi|em|ą)\b|\b(?:przed|między) _ ', instrumental]
  - ['GENITIVE _(?! ?[.,]?$)|\b(?:od|do|około|poniżej) (?:minus |plus )?_', genitive]
  - ['\b(?:w|we|po|przy|o|na) _ (?:\w+ )?\w+ach\b|\b(?:po|przy) _ ', locative]
  - ['<1> (?:FEMININE)(?<=ę)', feminine accusative]
  - ['_ (?:FEMININE)', feminine]
  - ['_ PERSONAL', masculine-personal]
fixes: [[dziewiętdziesi, dziewięćdziesi]]  # a slip in the CLDR
endings: {genitive: ów, locative: ach, instrumental: ami}
times: ['{h}', '{h} {mm}']
decimals: 2
price: '{whole} {cents} {coin}'
coins: {any: 'one {cent} few {centy} other {centów}', PLN: 'one {grosz} few {grosze} other {groszy}'}
units: {proc.: percent, mkw.: square-meter, min.: minute}
surplus: (?:amerykańsk|polsk|rosyjsk|japońsk|brazylijsk|szterling)\w*
phone: tel\w*|numer\w*|\w*dzwoń\w*
phone group: 3
signs: {'&': i, '=': równa się, '<': mniejsze niż, '>': większe niż, +: plus, ×: razy, ÷: przez, ±: plus minus, §: paragraf,
  №: numer, '~': około, ≈: około, '-': '', ':': do, /: przez, .: kropka, ^: do potęgi, ²: do kwadratu, per: za, and: i,
  1/2: pół, 1/3: jedna trzecia, 2/3: dwie trzecie, 1/4: jedna czwarta, 3/4: trzy czwarte}
