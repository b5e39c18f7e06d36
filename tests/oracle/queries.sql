-- A query for each construct, over the tables of test_sql.py. A blank line ends one.

select 1 + 1, 'a' || $$b'c$$, e'x\ty'

from emp select name, twice: pay * 2 where twice > 150

select * exclude (boss) replace (pay + 1 as pay) rename (name as who) from emp

select max(columns('^(id|pay)$')), min(columns(* exclude (name, boss, tags))) from emp

select e.*, d.* exclude (dept) from emp e join dept d using (dept)

select dept, count(*) from emp full join dept using (dept) group by 1

select * from emp natural right join dept

select a.id, b.id from emp a full join emp b on a.dept = b.dept and a.pay > 60 and b.boss = 1 and a.id <= b.id

select name, title from emp, dept where emp.dept = dept.dept and main.emp.pay > 60

select name from emp semi join dept on emp.dept = dept.dept and title < 'r'

select name from emp anti join dept using (dept)

select * from (values (1), (2), (3)) a(x) positional join (values ('p')) b(y)

select name, peer from emp e left join lateral (select name as peer, e.pay + 1 from emp where dept = e.dept and id > e.id) on true

select name, tag, n from emp, unnest(tags) with ordinality t(tag, n)

select name, unnest(tags), unnest([1, 2, 3]) from emp

select unnest([[1, 2], [3]], recursive := true), unnest({'a': 1, 'b': 'x'})

select * from range(10, 0, -3) a(i), generate_series(1, i // 4) b(j)

select e from (select id, name from emp) e

select dept % 2 as odd, sum(pay) as pay from emp group by odd having pay > 100

select dept, name is null, count(*), max(pay) - min(pay) from emp group by all

select distinct on (dept) dept, name from emp order by dept, pay desc nulls last, id

select distinct dept from emp order by -dept

select name, pay from emp order by all desc limit 2 offset 1

select id from emp order by #1 desc fetch first 2 rows only

select id from emp order by id limit (select count(*) - 1 from dept)

select id from emp order by id limit 50%

select name from emp where pay > (select avg(pay) from emp inside where inside.dept = emp.dept)

select name, (select count(*) from emp below where below.pay < emp.pay) from emp

select name, (select title from dept where dept.dept = emp.dept) from emp

select (select max(emp.pay)) from emp

select dept, (select count(*) from dept d where d.dept < emp.dept) from emp group by dept

select sum((select count(*) from emp e where e.boss = emp.id)) from emp

select title, dept in (select dept from emp), dept not in (select dept from emp where dept > 1), dept > all (select dept from emp where id < 4) from dept

select name from emp where (dept, pay) in (select dept, max(pay) from emp group by dept)

select name from emp where exists (select 1 from dept where exists (select 1 from emp e where e.boss = emp.id and e.dept = dept.dept))

select name, title from emp join dept on dept.dept = (select min(dept) from emp e where e.pay > emp.pay + dept.dept)

select title, array(select name from emp where emp.dept = dept.dept order by id desc) from dept

select name, 'b' = any(tags) from emp

select dept from emp union select dept from dept except select 2

select dept from emp intersect all select dept from emp where pay > 55

select id, name from emp union all by name select title as name, 7 as other from dept

select id % 2 from emp union select 5 order by id % 2 desc

with a(n) as (select id from emp), b as (select n * 2 as n from a) select * from a, b where a.n = b.n

with recursive chain(id, path) as (select id, name from emp where boss is null union all select emp.id, path || '/' || name from emp join chain on boss = chain.id) from chain

with recursive cycle(n) as (select 0 union select (n + 3) % 70 from cycle) select count(*), sum(n) from cycle

with recursive endless(n) as (select 1 union all select n + 1 from endless) select n from endless limit 40

pivot emp on dept using sum(pay) group by boss

select * from (select dept, boss, pay from emp) pivot (max(pay) as top, count(*) as n for dept in (1, 2 as second))

unpivot (select id, pay, boss from emp) on pay, boss into name what value amount

select column_name, column_type from (describe select id, name, tags from emp)

select [n * 2 for n in [1, 2, 3] if n > 1], position('b' in 'abc')

with t(i) as (values (interval 1 day), (interval 24 hours), (interval 1 hour), (null)) select epoch(i), count(*), grouping(i), (select count(distinct i) from t), (select count(*) from (select distinct i from t)) from t group by rollup (i)

select count(*) over (partition by i), rank() over (order by i) from (values (interval 1 day), (interval 24 hours), (interval 1 hour)) t(i)

with emp as (select 0 as id) select * from emp, main.emp stored

select 'all' as kind, count(*) from emp group by rollup (kind)

select -pay as pay, count(*) from emp group by -pay order by -pay + 1

select pay::text || '!' as pay from emp group by all order by PAY::text||'!'

select coalesce((select title from dept d where d.dept = e.dept), '-'), count(*) from emp e
group by coalesce((select title from dept d where d.dept = e.dept), '-')

select dept, (select grouping(dept)) from emp group by rollup (dept)

select dept, count(*) from emp group by all having pay > 55

select * exclude (emp.dept) from emp full join dept using (dept)

select * glob '?d', * not like '%a%', columns(c -> c like 'p%'), columns(lambda c: c = 'id') from emp

select least_pay, most_d
from (select min(columns('pay')) as "least_\0", max(columns('^i(d)')) as "most_\1" from emp)

select coalesce(*columns('dept|boss')), greatest(unpack(columns('id|boss') * 2)) from emp

select count(e.*), sum(id) filter (where columns('dept|boss') > 1) from emp e

select unnest([[1, 2], [3]], recursive := true), unnest([7, 8, 9]), unnest([[[4]]], max_depth := 2)

select (dept, pay) < any (select dept, dept * 35 from dept),
       (dept, pay) >= all (select 1::bigint, 90::bigint),
       row(id) in (select dept from dept)
from emp

select * from dept union all select * from (select id, name from emp) order by name, dept.dept

select [1] union all select ['a']

select unnamed_subquery2.x from (select 1 as x), (select 2 as x)

select a.id, d.dept from emp a right join dept d
on (select a.id + 1) = (select d.dept + 0)

select a.id, b.id from emp a asof left join emp b on a.id > b.id and b.pay > 70

select a.id, b.id from emp a asof join emp b on a.id > b.id and a.dept <> b.dept

select 300::int8, [1, 2]::int[2], decimal(4, 2) '1.5', $q$a$$b$q$, [1] <@ [1, 2], main.abs(-1),
       substring('hello' for 2 from 3)

with recursive t(n, path) as ((select 1, [] union all select n + 1, path || [n] from t where n < 3))
from t

with recursive top(id, root) using key (id) as (
    select id, id from emp
    union all
    select emp.id, top.root from top join emp on boss = top.id
    join recurring.top old on old.id = emp.id where top.root < old.root)
from top

select id, (with recursive team(id) as (
                select s.id union all select emp.id from emp join team on boss = team.id)
            select count(*) from team)
from emp s where id <> 2

select id, d.dept, n from emp, dept d, lateral (
    with recursive t(n) as (select d.dept union select max(n) + 1 from t having max(n) < emp.dept)
    from t)

select id, (select sum(n) from dept d, lateral (
    with recursive t(n) as (select d.dept union all select n + 2 from t where n < id) from t))
from emp

with recursive t(n) as (select 1 union all select n + 1 from t)
select sum(n) from (select * from t limit 4)

with recursive t(n) as (select 1 union all select n + 1 from t where n < 9)
select count(*) from (from t limit 2), t

select 'b' = any (tags), name < all (tags), 'd' <> all (tags), id = any ([1, null]) from emp

select name from emp order by name collate "C"

select generate_subscripts(tags, 1), unnest(tags), regexp_split_to_table(name, '[a-d]') from emp

select (select list(id order by title) from dept) from emp

select id, (select name from emp b where b.dept = a.dept and b.id < a.id order by b.id desc limit 1),
       (select id from emp b where b.pay >= a.pay - 5 order by b.pay, b.name desc limit 1)
from emp a

select map {1: 'a', 5: name}[5], map {id: pay}[2], map_entries(map {5: id})[1], map {}, map {1: 2}::map(text, double) from emp

select histogram(dept)[4], histogram(dept)[3], arg_max(id, pay // 50 order by id desc), arg_min(id, dept order by id desc) from emp

select md5(name)::uuid, ('{' || upper(md5(name)) || '}')::uuid, unhex(md5(name))::uuid, try_cast(name as uuid), md5_number_lower(name), md5_number_upper(name) from emp

select list({'key': id + 3, 'value': name} order by id)[1], array_reverse([{'key': 5, 'value': 2}])[1], list_first([map {5: 2}])[5], map_contains_entry(map {1: null}, 1, null) from emp

select name collate nocase = 'ADA', name collate nocase in ('bo', 'CY'), name collate nocase between 'b' and 'D', 'd' in name, n'x' from emp

select x from (values ('b'), ('C'), ('a'), ('D')) t(x) order by x collate nocase

select typeof(name), typeof(tags), pg_typeof(pay), id::"double", [1, id] <-> [2, 3], [1, id] <=> [2, 3] from emp

select emp.id, key, value, type, atom, fullkey, path from emp, json_each(to_json({'name': name, 'tags': tags}))

select key, value, fullkey from emp, json_each(to_json({'name': name, 'tags': tags}), if(emp.id > 3, '$.name', '$.tags'))

select count(*) from information_schema.table_constraints join information_schema.key_column_usage using (constraint_name)

select range(9)[id:-1:2], range(9)[-1:id:-3], range(9)[2:7:dept] from emp

select e.id, f.id from emp e left join emp f on list_contains(f.tags || f.tags, e.tags[1]) and e.id <> f.id

select dept.dept, id from emp, dept where dept.dept = any([emp.dept, boss, boss]) and title <> 'legal'

select j[0], j[1].a, j[1]['a'], (j::varchar)[1] from (select json_array(id, {'a': name}) as j from emp)

select json_object('all', (select json_group_array(j) from (select json_object('id', id) as j from emp where id = 2)))

with a as (select id, to_json(tags) as j from emp) select json_array(j, j::varchar, left(j, 1), j || '', upper(j), coalesce(j, '[]'), if(id > 2, j, null), [j], {'k': j}, lag(j) over (order by id)) from a

select to_json(list(j order by j)), to_json(max(j::varchar)), to_json(string_agg(j, ',' order by j)) from (select json_array(id) as j from emp union all select json_array(name) from emp)

select (select j.a::int + dept from dept where dept = 1), v::int from (select to_json({'a': id::varchar}) as j, to_json(id::varchar) as v from emp)

select json_array(e), e.a from (select unnest(to_json([{'a': id}]) -> '$[*]') as e from emp)

select json_array(value) from emp, json_each(to_json({'tags': tags}))

select u = 'A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11', '{a0eebc999c0b4ef8bb6d6bb9bd380a12}' > u, u in ('A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A13', null), u::varchar = 'A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11' from (select ('a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a1' || id)::uuid as u from emp)

select try(name::int), try(ln(pay - 60)), try(sqrt(pay - 70)), try(acos(id - 2)), try((id * 50)::tinyint), try(id * 4611686018427387904), try(factorial((id * 10)::int)) is null from emp

select try(case when id > 3 then name::int when id = 1 then 5 else (id * 50)::tinyint end), try(list_transform(tags, t -> t::int)), try([id, pay * 2]::tinyint[]), try({'a': pay * 2}::struct(a tinyint)) from emp

select try(strptime(s, '%Y')), try(s::json ->> 'a'), try(s::int + 1), try(make_date(2023, length(s), 31)) from (values ('2020'), ('{"a":1}'), (null), ('x')) v(s)

select list_reduce([id, 2, boss], (a, x) -> a + x * 2), list_reduce([id, 2, 3], (a, x) -> a - x - 1), list_reduce([id], lambda a, x: x + a, 10), reduce([id, boss], (a, x) -> least(x, a)), list_reduce([id > 2, boss > 1, dept > 1], (a, x) -> a and x), list_reduce([id > 4, boss > 1, dept > 1], (a, x) -> a or x) from emp

select list_reduce(tags, (a, x) -> a || ', ' || x, '>'), list_reduce(tags, (a, x) -> concat(a, '-', x), ''), array_reduce(tags, (a, x) -> greatest(a, x), 'b') from emp

select dept, histogram(pay, [80, 55, 200]), histogram(id / 2, [1, 2]) filter (boss > 0), histogram(name, ['B', 'D']) from emp group by dept

select tags::varchar::varchar[], {'n': name, 't': tags, 'at': time '10:30'}::varchar::struct(n varchar, t varchar[], "at" time), try_cast(name as int[]) from emp

select $$['a', "b,c", 'it\'s', null, 'null', x y , '']$$::varchar[], '[[1, NULL], [], NULL]'::int[][], '[2024-01-01 10:00:00]'::timestamp[]

with recursive r(n, j, l) as (select 1, json_array(), [json_array()] union all select n + 1, json_array(j), [json_array(l[1])] from r where n < 40) select n, j, j[0], to_json(l) from r

select id, (j -> 'pay') = 60, (j -> 'pay') in (50, 80) from (select id, json_object('pay', pay) as j from emp)

select id, last_value(nullif(pay, 60) ignore nulls) over (order by id), lag(id, 1, abs(boss) respect nulls) over (order by id) from emp

select dept, last_value(max(nullif(pay, 60)) ignore nulls) over (order by dept) from emp group by dept

select m['a'], tags::varchar, to_json([tags]), tags = ['b'], count(*) from (select map {'a': dept} m, tags from emp) group by m['a'], tags::varchar, to_json([tags]), tags = ['b']

select list_transform(tags, t -> [t || u for u in tags]), count(*) from emp group by list_transform(tags, t->[t||u for u in tags])

select [[t || u for u in tags] for t in tags], [[u || t for u in tags] for t in tags], list_transform([5, 6], (x, i) -> x + 0), list_transform([5, 6], (i, x) -> x + 0) from emp

select id, title from emp left join dept on #3 = #7 and #1 > 1

pivot emp on #3 using sum(#4) group by boss

select id, rank() over (order by columns(['pay', 'boss']) desc), count(columns('dept|boss')) over (partition by columns('dept|boss')) from emp

pivot emp on pay > 60 in (true), boss = 1 using sum(id) group by dept

from (pivot_longer (pivot_wider emp on dept = 1 using sum(id) group by boss) on columns(* exclude boss))

select j::map(varchar, int[]) from (values ('{"a": [1], "b\"": null}'::json), ('{}'), ('null'), (null)) t(j)

from emp join dept using (dept) pivot (sum(pay) for title in ('ops', 'sales') group by boss)

select name, regexp_matches(name, (select string_agg(upper(title[2]), '|' order by title) from dept)), name ~ array_to_string(['Bo', 'C.'], '|'), regexp_extract(name, (select title from dept where false)) from emp

select printf('%d' || chr(10), id), strftime(date '2024-01-01' + id::int, '%d' || '.%m'), strftime('%d' || '.%m', date '2024-01-01' + id::int), name glob upper('a') || '*' from emp
