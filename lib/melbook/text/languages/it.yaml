conjunctions: e o ed né
small words: il lo la i gli le un una uno di del a al da in con su per che non no sì si è ma se io tu lui lei mi ti ci ho ha ora
spelled: UE DNA
abbreviations: {
  sig.ra: signora, sig.na: signorina, sig.: signor, dott.ssa: dottoressa, dott.: dottor, dr.: dottor, prof.ssa: professoressa,
  prof.: professor, avv.: avvocato, ing.: ingegner, arch.: architetto, on.: onorevole, sen.: senatore, gent.: gentile,
  egr.: egregio, ecc.: eccetera., etc.: eccetera., ad es.: ad esempio, per es.: per esempio, p. es.: per esempio,
  es.: esempio, ca.: circa, cfr.: confronta, a.C.: avanti Cristo., d.C.: dopo Cristo., S.p.A.: esse pi a., S.r.l.: esse erre elle.,
  p.zza: piazza, p.za: piazza, c.so: corso, v.le: viale, tel.: telefono, pag.: pagina, pagg.: pagine, sec.: secolo., ab.: abitanti.}
before numbers: {n.: numero, n°: numero, nr.: numero, p.: pagina, pp.: pagine, art.: articolo, cap.: capitolo, vol.: volume,
  fig.: figura}
macros:
  SMALL: (?:di|del|della|a|al|alla|da|in|e|o|per|con|che|è|era|ha|su|tra|fra|virgola|più|meno|la|il|MONTH)\b
rewrites:
  - ['(?<![\w.])S\.(?= UPPER\w+a\b)', santa]
  - ['(?<![\w.])S\.(?= (?:Pietro|Marco|Paolo|Giovanni|Francesco|Giuseppe|Lorenzo)\b)', san]
  - ['(?i)\b(ore |[ad]?alle |le |l[''’])(\d\d?)[.,](\d\d)\b', '\1\2:\3']
  - ['(?<=\d) ?° ?(?=C\b)', ' °']
  - ['(?<!\w)((?i:il|al|del|nel|dal|sul|un|suo|mio|loro) |l[''’])(\d+)°(?!C)', '\1\2º']
  - ['(?<=\d)°(?= (?:piano|posto|anno|secolo|anniversario|MONTH))', º]
  - ['[''’](?=\d\d\b)(?<= .)', '']
ordinal: '[ºª]'
gender: masculine
cues:
  - ['<1> MONTH|ROMAN secolo|(?:UPPER\w+|secolo|capitolo|atto) ROMAN|(?-i:<[IVX]{2,}>)|\b(?:il|la|del|nel) ROMAN', ordinal]
  - ['_ª|\b(?:la|[dn]ella|alla) ROMAN|(?!Papa)UPPER\w+a ROMAN|<1>HOUR|<1> (?!SMALL)\w+(?:a|ione)\b', feminine]
  - ['<1> (?!SMALL|s[^aeiou]|z)(?-i:[a-z])', masculine]
fixes: [['\buna ora\b', "un'ora"], ['\b(?:un|1) mila\b', mille]]
times: ['{h}', '{h} e {m}']
decimals: 2
price: '{whole} e {cents}'
coins: {any: 'one {centesimo} other {centesimi}'}
units: {L: liter, gr: gram, mq: square-meter, kmq: square-kilometer}
scales: {mln: 1000000, mld: 1000000000}
surplus: statunitens\w|britannic\w+|giappones\w|russ\w|polacc\w+|brasilian\w
phone: tel\w*|numero|chiam\w+|cell\w*
signs: {'&': e, '=': uguale, '<': minore di, '>': maggiore di, +: più, ×: per, ÷: diviso, ±: più o meno, §: paragrafo,
  №: numero, '~': circa, ≈: circa, '-': '', ':': a, /: barra, .: punto, ^: elevato a, ²: al quadrato, ³: al cubo,
  per: al, of: di, and: e, 1/2: mezzo, 1/3: un terzo, 2/3: due terzi, 1/4: un quarto, 3/4: tre quarti}
