capital nouns: yes
conjunctions: und oder bis sowie bzw als noch
small words: >-
  der die das den dem des ein eine einen einem einer ich du er sie es wir ihr man in im am an auf aus bei mit nach von vor
  zu zum zur für um aber doch denn dann danach da dort hier so wie was wer wo wann warum wenn weil dass auch nun jetzt heute
  gestern morgen später dies diese dieser dieses mein meine sein seine ihre unser unsere alle alles nicht nur ja nein ist
  sind war hat kein keine bitte leider trotzdem deshalb außerdem dabei damit seit niemand jeder viele
spelled: ARD USA ICE EU UN AG ADAC ABC IC EC UKW OP WG AOK DIY
abbreviations: {
  z. B.: zum Beispiel, d. h.: das heißt, u. a.: unter anderem, u. U.: unter Umständen, z. T.: zum Teil, v. a.: vor allem,
  i. d. R.: in der Regel, u. Ä.: und Ähnliches., o. Ä.: oder Ähnliches., s. o.: siehe oben., s. u.: siehe unten.,
  v. Chr.: vor Christus., n. Chr.: nach Christus., e. V.: e V., usw.: und so weiter., etc.: et cetera., ca.: circa,
  bzw.: beziehungsweise, bspw.: beispielsweise, ggf.: gegebenenfalls, evtl.: eventuell, inkl.: inklusive, exkl.: exklusive,
  zzgl.: zuzüglich, bzgl.: bezüglich, vgl.: vergleiche, geb.: geboren, gest.: gestorben, mind.: mindestens, tägl.: täglich,
  Dr.: Doktor, Prof.: Professor, Hr.: Herr, Dipl.-Ing.: Diplomingenieur, St.: Sankt, Str.: Straße., Nr.: Nummer,
  Tel.: Telefon, MwSt.: Mehrwertsteuer., Jh.: Jahrhundert., Abt.: Abteilung, Fa.: Firma, Hbf.: Hauptbahnhof., Co.: Co.,
  Hrsg.: Herausgeber, Aufl.: Auflage., Mo.: Montag., Di.: Dienstag., Mi.: Mittwoch., Do.: Donnerstag., Fr.: Freitag.,
  Sa.: Samstag.}
before numbers: {S.: Seite, Abs.: Absatz, Art.: Artikel, Abb.: Abbildung, Kap.: Kapitel, Bd.: Band, Tab.: Tabelle,
  max.: maximal, rd.: rund, So.: Sonntag}
macros:
  DATIVE: \b(?:am|im|vom|zum|zur|beim|de[mns]|(?:[mdsk]?ein|ihr|unser|eur)e[mnrs]|(?:jed|dies)e[mn])
  WITH: \b(?:in|an|auf|aus|bei|mit|nach|seit|von|vor|zu|ab|unter)
  OWNER: \b(?:[mdsk]?ein|ihr|unser)
  FEMININE: UPPER\w*(?:e|ung|[hk]eit|ion|schaft|tät|ik|ie|in|liga|zeit|zahl|nacht|frau|person|tour|welt)\b|(?:Liga|Zeit|Nacht|Frau|Person)\b
  NEUTER: (?:Kind|\w*jahr|\w*hundert|Mal|Buch|Spiel|Tor|Album|Jubiläum|Quartal|Kapitel|Semester|\w*geschoss|Ei|Stück|Prozent)\b
  COUNTED: Teil|Band|Kapitel|Akt|Phase|Typ|Klasse|Stufe|Anhang|Artikel|Abschnitt|Der|Die|Das|Im|Am|Vom|Zum
  CHAIN: (?:\d+\. ?(?:und|bis|oder|[-–/])? ?)?
rewrites:
  - ['(?<=\w)str\.', straße.]
  - ['\bsog\.(?= )', sogenannte]
  - ['\bFr\.(?= UPPER)', Frau]
  - ['(?i)\b(am|vom|zum|dem|den|bis|ab) (\d\d?)\.(\d\d?)\.(?!\d)', '\1 \2. \3. ']
  - ['\b(\d\d?)\.(\d\d)(?=(?: bis | ?[-–] ?)\d\d?[.:]\d\d Uhr| Uhr)', '\1:\2']
  - ['(?<=:\d\d) ?(?:Uhr|h)\b', '']
  - ['(?<=:\d\d) ?[-–] ?(?=\d\d?:\d\d)', ' bis ']
  - ['(\d\.) ?[-–] ?(?=\d\d?\.)', '\1 bis ']
  - ['\b(Elisabeth|Katharina|Maria|Margrethe|Isabella|Victoria) (?=[IVX]+\.)', '\1 die ']
  - ['(?i:WITH) (?:UPPER\w+ ){1,2}(?<!\bTeil )(?<!\bBand )(?<!Kapitel )(?=[IVX]+\.)', '\g<0>dem ']
  - ['\b(?!(?:COUNTED) )UPPER\w+ (?=[IVX]+\.)', '\g<0>der ']
  - ['\b(1[1-9])(\d0)(?=ern?\b)', '\1 hundert \2']
  - ['(?<=\d)x\b', ' mal']
ordinal: \.(?!\.)
cues:
  - ['(?:DATIVE|OWNER|\b(?:der|die|das|ins|ans|als|\w*ihre|[msk]?eine|jede[rs]?)) CHAIN<(?:\d{1,3}|[IVX]+)>\.', ordinal]
  - ['<\d{1,3}>\.(?:,| ?(?:MONTH|NEUTER|Stock|Platz|Klasse|Etage|Auflage|Advent|\w*liga|\w*krieg|FC)| (?-i:[a-zäöü]))', ordinal]
  - ['DATIVE CHAIN_\.|WITH der CHAIN_\.|\bder CHAIN_\. FEMININE|\b(?:ab|bis|seit) _\.|\bdie CHAIN_\. \w+en\b', n]
  - ['\b(?:der|die|das|ins|ans|jede[rs]?|ihre|[msk]?eine) CHAIN_\.|_\. FEMININE', plain]
  - ['_\. NEUTER', s]
  - ['<\d{1,3}>\. (?:UPPER|bis|und)', r]
  - ['\b(?:jahre?s?|seit|ab|bis|von|um|anno|MONTH) <1[1-9]\d\d>(?! (?:Euro|\w*meter|Gramm|Menschen))', year]
  - ['<1[1-9]\d\d>(?! (?:UPPER\w*(?:e|en|er|s|o|ar|mm)|Mal|Mann|Stück|Watt)\b)', year]
  - ['<1>HOUR? (?:Uhr|mal)', masculine]
  - ['WITH <1> FEMININE', r]
  - ['WITH <1> UPPER', m]
  - ['<1> FEMININE', feminine]
  - ['<1> UPPER', masculine]
fixes: [['(?<=hundert|tausend)\xad(?!ste)', ' '], ['\b1 einhalb', eineinhalb]]
times: ['{h} Uhr', '{h} Uhr {m}']
decimals: 1
price: '{whole} {cents}'
coins: {any: 'other {Cent}', CHF: 'other {Rappen}'}
units: {qm: square-meter, L: liter}
scales: {Tsd: 1000}
surplus: US-|\w+ische[rs]?
phone: tel\w*|\w*nummer|fax
signs: {'&': und, '=': gleich, '<': kleiner als, '>': größer als, +: plus, ×: mal, ÷: geteilt durch, ±: plus minus,
  §: Paragraf, №: Nummer, '~': etwa, ≈: etwa, '-': bis, ':': zu, /: Schrägstrich, .: Punkt, ^: hoch, per: pro, and: '',
  1/2: einhalb, 1/3: ein Drittel, 2/3: zwei Drittel, 1/4: ein Viertel, 3/4: drei Viertel}
