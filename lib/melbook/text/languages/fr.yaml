conjunctions: et ou ni
small words: le la les un une des du de je tu il elle on nous vous ils elles en dans à au aux sur par pour avec mais ce ne si oui non est
spelled: UE USA RATP RER EDF OMS ADN PIB IA CAF
abbreviations: {
  Mme: madame, Mmes: mesdames, Mlle: mademoiselle, MM.: messieurs, Dr.: docteur, Dr: docteur, Pr: professeur,
  Mgr: monseigneur, Ste: sainte, St: saint, etc.: et cetera., c.-à-d.: c'est-à-dire, p. ex.: par exemple,
  par ex.: par exemple, cf.: confer, env.: environ, av. J.-C.: avant Jésus-Christ., apr. J.-C.: après Jésus-Christ.,
  ap. J.-C.: après Jésus-Christ., av.: avenue, bd: boulevard, boul.: boulevard, tél.: téléphone, hab.: habitants.,
  s.v.p.: s'il vous plaît., SVP: s'il vous plaît, Cie: compagnie, éd.: édition, rdv: rendez-vous, qqch: quelque chose}
before numbers: {p.: page, pp.: pages, n°: numéro, nº: numéro, art.: article, chap.: chapitre, vol.: volume, fig.: figure,
  t.: tome, max.: maximum}
macros:
  FEMININE: (?:\w+(?:ion|té|ée|[ae]nce|ure|[te]te|lle|nne|ie|ère|ine|ise|ute|nde)s?| (?:page|place|chambre|pomme|femme|fois|nuit|livre sterling|voix|tasse|classe|rue)s?)\b
rewrites:
  - ['(?<![\w.-])(?<!\d )M\.(?= (?:UPPER|le |de |et ))', monsieur]
  - ['\bMe(?= UPPER)', maître]
  - ['\b(\d\d?) ?h ?([0-5]\d)\b(?: ?min\b)?', '\1:\2']
  - ['(?<=[\dh]) ?[-–] ?(?=\d\d?(?::\d\d| ?h\b))', ' à ']
  - ['\b([IVX]+)(?:e|ème)\b', '\1ᵉ']
  - ['\bIer\b', 1er]
  - ['\bI(?:re|ère)\b', 1re]
  - ['(?<=[\dIVX][eᵉ]) s\.', ' siècle.']
  - ['\b2nd(e?)\b', 'second\1']
ordinal: (?:ers?|[èe]?res?|i?[èe]mes?|es?|ᵉʳ|ʳᵉ|ᵉ)\b
gender: masculine
cues:
  - ['<1> MONTH|UPPER\w+ (?-i:<I>)(?<!chapitre <I>)(?<!acte <I>)(?<!tome <I>)', ordinal]
  - ['(?:UPPER\w+|chapitre|acte|tome|livre) ROMAN(?!ᵉ)', cardinal]
  - ['_(?:[èe]?re|ʳᵉ)|1>HOUR? FEMININE', feminine]
fixes: [['\bde (?=euro)', "d'"], ['(?<![\w-])une heures', une heure], ['(?<=\d et )un (?=demi)', '']]
times: ['{h} heures', '{h} heures {m}']
decimals: 2
price: '{whole} {cents}'
coins: {any: 'one {centime} other {centimes}'}
units: {L: liter, mn: minute}
scales: {Mds: 1000000000}
surplus: des États-Unis|japonais|russes?|polonais|brésiliens?
phone: tél\w*|numéro
phone group: 2
signs: {'&': et, '=': égale, '<': inférieur à, '>': supérieur à, +: plus, ×: fois, ÷: divisé par, ±: plus ou moins,
  §: paragraphe, №: numéro, '~': environ, ≈: environ, '-': à, ':': à, /: sur, .: point, ^: puissance, ²: au carré,
  ³: au cube, per: par, of: de, and: et, 1/2: un demi, 1/3: un tiers, 2/3: deux tiers, 1/4: un quart, 3/4: trois quarts}
