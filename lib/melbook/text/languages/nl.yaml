conjunctions: en of tot
small words: de het een ik je jij u hij zij ze we wij in op aan bij met na van voor te om maar dan daar dat dit die er nu zo is ja nee al
spelled: EU VS VN NS ANWB KLM NOS VVD CDA AOW VVV OV UWV ABN ING
abbreviations: {
  bijv.: bijvoorbeeld, bv.: bijvoorbeeld, o.a.: onder andere, d.w.z.: dat wil zeggen, m.a.w.: met andere woorden,
  i.p.v.: in plaats van, i.v.m.: in verband met, m.b.t.: met betrekking tot, t.o.v.: ten opzichte van, t.a.v.: ter attentie van,
  n.a.v.: naar aanleiding van, d.m.v.: door middel van, m.u.v.: met uitzondering van, o.l.v.: onder leiding van,
  a.u.b.: alstublieft., z.s.m.: zo snel mogelijk., e.d.: en dergelijke., a.s.: aanstaande., jl.: jongstleden.,
  p.p.: per persoon., t/m: tot en met, enz.: enzovoort., etc.: et cetera., ca.: circa, incl.: inclusief, excl.: exclusief,
  evt.: eventueel, resp.: respectievelijk, zgn.: zogenaamde, ong.: ongeveer, nl.: namelijk, v.Chr.: voor Christus.,
  n.Chr.: na Christus., dhr.: de heer, mevr.: mevrouw, mw.: mevrouw, dr.: doctor, prof.: professor, mr.: meester,
  ir.: ingenieur, drs.: doctorandus, ds.: dominee, St.: Sint, fam.: familie, nr.: nummer, blz.: bladzijde, B.V.: B V.}
before numbers: {p.: pagina, art.: artikel, tel.: telefoon, max.: maximaal, afb.: afbeelding, fig.: figuur, hfst.: hoofdstuk}
rewrites:
  - ['(?<=\w)str\.', straat.]
  - ['\b(\d\d?)\.(\d\d)(?=(?: tot | en | ?[-–] ?)\d\d?[.:]\d\d ?u(?:ur)?\b| ?u(?:ur)?\b)', '\1:\2']
  - ['\b(\d\d?)u(\d\d)\b', '\1:\2']
  - ['(?<=:\d\d) ?u(?:ur)?\b', '']
  - ['(?<=:\d\d) ?[-–] ?(?=\d\d?:\d\d)', ' tot ']
  - ['(?<=[ ''’])[''’](?=\d\d\b)', '']
  - ['\b(?!(?:Deel|Hoofdstuk|Fase|Type|Boek|Artikel|Bijlage|De|Het) )(UPPER[a-z]+) ([IVX]+)\b(?![.-]\w)', '\1 de \2ᵉ']
ordinal: (?:ste|de|e|ᵉ)\b
cues: [['_(?:ste|de|e|ᵉ)\b', ordinal]]
fixes:
  - ['\b(1[1-9])00\b', '\1 honderd']
  - ['\b(1[1-9])(?:0(\d)|(\d\d))\b', '\1 honderd \2\3']
  - ['(?<=honderd|duizend)\xad(?!ste)', ' ']
times: ['{h} uur', '{h} uur {m}']
decimals: 2
price: '{whole} {cents}'
coins: {any: 'other {cent}'}
units: {u: hour, gr: gram, km/uur: kilometer-per-hour}
surplus: Amerikaanse|Britse|Japanse|Russische|Poolse|Braziliaanse|boog
phone: tel\w*|\w*nummer|bel
signs: {'&': en, '=': is, '<': kleiner dan, '>': groter dan, +: plus, ×: keer, ÷: gedeeld door, ±: plusminus,
  §: paragraaf, №: nummer, '~': ongeveer, ≈: ongeveer, '-': tot, ':': '', /: schuine streep, .: punt, ^: tot de macht,
  ²: kwadraat, per: per, and: en, 1/2: een half, 1/3: een derde, 2/3: twee derde, 1/4: een kwart, 3/4: drie kwart}
